((module)
  (#set! language.constructor "__init__") (#set! language.inherits_constructors)
  (#set! language.hoists) (#set! language.reads_class_body))

; Expressions

(identifier) @word
(attribute object: (_) @object attribute: (_) @property) @member
(call function: (_) @callee) @call
(call function: (_) @callee arguments: (argument_list) @arguments)
(call function: (_) @callee arguments: (generator_expression) @arguments @lone)
(keyword_argument name: (_) @keyword @ignore) @argument
[(list_splat) (dictionary_splat)] @argument
((identifier) @self (#eq? @self "self"))
((identifier) @self.type (#any-of? @self.type "cls" "Self"))
((identifier) @super (#eq? @super "super"))
((call function: (identifier) @inner) @instance (#eq? @inner "super"))
[(list) (dictionary) (set) (list_comprehension) (dictionary_comprehension)] @collection
(string) @text
[(integer) (float)] @number
(parenthesized_expression (_) @inner) @same
(await (_) @inner) @same
(subscript value: (_) @inner) @unwrap

; Types

(type (_) @inner) @same
((type) @text (#eq? @text "str"))
((type) @number (#any-of? @number "int" "float"))
((type) @collection (#match? @collection "^(list|dict|set)(\\[.*\\])?$"))
(generic_type . (identifier) @inner) @same
(type (subscript value: (_) @inner) @same)
(class_definition superclasses: (_ (subscript value: (_) @inner) @same))
(type (binary_operator left: (_) @inner right: (none)) @same)
(union_type . (_) @inner . (type (none)) .) @same
((type (string (string_content) @inner @word) @same) (#match? @word "^\\w+$"))
((generic_type (identifier) @_name (type_parameter . (type) @inner)) @same
  (#any-of? @_name "Optional" "Final" "ClassVar" "Annotated"))
((generic_type (identifier) @_name (type_parameter . (type) @inner)) @wrap
  (#any-of? @_name "list" "List" "set" "Set" "Sequence" "Iterable" "Iterator" "Collection"))

; Scopes

[(function_definition) (lambda) (list_comprehension) (set_comprehension)
 (dictionary_comprehension) (generator_expression)] @scope
((class_definition name: (_) @title) @scope (#set! type))
((class_definition superclasses: (_ [(identifier) (attribute) (subscript) (call)] @include))
  (#not-match? @include "^(\\w+\\.)?(object|ABC|Generic|Protocol|NamedTuple)\\b"))
((function_definition name: (_) @_name) @include (#eq? @_name "__getattr__"))

; Variables

(assignment left: (identifier) @name) @define.value
(assignment left: (identifier) @name right: (_) @value)
(assignment left: (identifier) @name type: (_) @type)
((assignment left: (attribute object: (_) @_self attribute: (_) @name) right: (_) @value)
  @define.value (#eq? @_self "self") (#set! attribute))
(assignment left: (attribute attribute: (_) @name) type: (_) @type)
(named_expression name: (_) @name value: (_) @value) @define.value
(pattern_list (identifier) @name @define.value)
(tuple_pattern (identifier) @name @define.value)
(list_pattern (identifier) @name @define.value)
(list_splat_pattern (identifier) @name @define.value)
(dictionary_splat_pattern (identifier) @name @define.value)
(case_pattern (dotted_name . (identifier) @name @define.value .))
(keyword_pattern . (identifier) @ignore)
((for_statement left: (identifier) @name @define.value right: (_) @each) (#set! incidental))
(for_in_clause left: (identifier) @name @define.value right: (_) @each)
((as_pattern_target (identifier) @name @define.value) (#set! incidental))
(as_pattern . (_) @value alias: (as_pattern_target (identifier) @name))
(type_alias_statement left: (type (identifier) @name) right: (_) @value) @define.value

; Functions and classes

(function_definition name: (_) @name parameters: (_) @parameters) @define.function
(function_definition name: (_) @name return_type: (_) @type)
((function_definition name: (_) @name) (#match? @name "^__\\w+__$") (#set! override))
((decorated_definition (decorator) @_mark (function_definition name: (_) @name))
  (#match? @_mark "[@.]override$") (#set! override))
((decorated_definition (decorator) @_mark (function_definition name: (_) @name) @define.value)
  (#match? @_mark "property$"))
(class_definition name: (_) @name) @define.type

(parameters (identifier) @name @define.value)
(lambda_parameters (identifier) @name @define.value)
(default_parameter name: (_) @name) @define.value
(typed_parameter (identifier) @name type: (_) @type) @define.value
(typed_default_parameter name: (_) @name type: (_) @type) @define.value

((parameters [(identifier) @parameter (typed_parameter (identifier) @parameter type: (_) @type)])
  @list (#set! passed "either"))
((parameters [(default_parameter name: (_) @parameter)
              (typed_default_parameter name: (_) @parameter type: (_) @type)])
  @list (#set! passed "either") (#set! optional))
((parameters [(list_splat_pattern) @parameter (typed_parameter (list_splat_pattern) @parameter)])
  @list (#set! passed "rest"))
((parameters [(dictionary_splat_pattern) @parameter
              (typed_parameter (dictionary_splat_pattern) @parameter)])
  @list (#set! passed "named_rest"))
((parameters (keyword_separator) @parameter) @list (#set! passed "divider"))
((parameters [(identifier) @parameter (typed_parameter (identifier) @parameter)])
  @list (#eq? @parameter "self") (#set! passed "receiver"))
((parameters . [(identifier) @parameter (typed_parameter (identifier) @parameter)])
  @list (#eq? @parameter "cls") (#set! passed "never"))

; A data class takes its fields.
((decorated_definition (decorator) @_mark
   (class_definition name: (_) @name !superclasses body: (_) @parameters))
  (#match? @_mark "^@(\\w+\\.)?(dataclass|define|frozen)\\b"))
((class_definition name: (_) @name superclasses: (_) @_base body: (_) @parameters)
  (#match? @_base "^\\((\\w+\\.)?(NamedTuple|BaseModel|Struct)\\)$"))
((class_definition body: (_ (expression_statement
   (assignment left: (identifier) @parameter type: (_) @type))) @list)
  (#not-match? @type "ClassVar|KW_ONLY") (#set! passed "either"))
((class_definition body: (_ (expression_statement
   (assignment left: (identifier) @parameter type: (_) @type right: (_)))) @list)
  (#not-match? @type "ClassVar") (#set! optional))

; Imports

(import_statement (dotted_name (identifier) @ignore))
(import_statement (dotted_name) @module)
(import_statement (dotted_name . (identifier) @module @name @value)) @define.alias
(import_statement (aliased_import name: (_) @module @value alias: (_) @name)) @define.alias
(import_from_statement module_name: (_) @module)
(import_from_statement module_name: (_) @include (wildcard_import))
(import_from_statement module_name: (_) @object
  name: (dotted_name (identifier) @property @name @value) @define.alias)
(import_from_statement module_name: (_) @object
  name: (aliased_import name: (_ (identifier) @property @value) alias: (_) @name) @define.alias)
(import_from_statement module_name: (dotted_name (identifier) @ignore))
(relative_import (dotted_name (identifier) @ignore))
(import_statement (aliased_import name: (dotted_name (identifier) @ignore)))
