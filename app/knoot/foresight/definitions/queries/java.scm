((program)
  (#set! language.constructor "<init>") (#set! language.implies_this) (#set! language.marks_overrides))

(package_declaration [(identifier) (scoped_identifier)] @package)

; Expressions

[(identifier) (type_identifier)] @word
(scoped_identifier scope: (_) @object name: (_) @property) @member
(scoped_type_identifier . (_) @object (type_identifier) @property .) @member
(field_access object: (_) @object field: (identifier) @property) @member
(method_invocation object: (_) @object name: (_) @property)
(method_invocation name: (_) @callee arguments: (_) @arguments) @call
(method_reference . (_) @object (identifier) @property @callee .)
(object_creation_expression type: (_) @callee arguments: (_) @arguments) @call
(this) @self
(super) @super
(explicit_constructor_invocation constructor: (this) @self.type)
(explicit_constructor_invocation constructor: (_) @callee arguments: (_) @arguments)
(string_literal) @text
[(decimal_integer_literal) (decimal_floating_point_literal)] @number
[(true) (false)] @truth
(parenthesized_expression (_) @inner) @same
(cast_expression type: (_) @inner) @instance
(array_access array: (_) @inner) @unwrap
[(element_value_pair key: (_) @ignore) (labeled_statement (identifier) @ignore)
 (break_statement (identifier) @ignore) (continue_statement (identifier) @ignore)
 (switch_label (identifier) @ignore) (compact_constructor_declaration name: (_) @ignore)]

; Types

(generic_type . (_) @inner) @same
(array_type element: (_) @inner) @wrap
((type_identifier) @text (#eq? @text "String"))
[(integral_type) (floating_point_type)] @number
(boolean_type) @truth
(array_type) @collection
((generic_type) @collection (#match? @collection "^[\\w.]*(List|Set|Map|Collection)<"))

; Scopes

[(method_declaration) (constructor_declaration) (lambda_expression) (block) (for_statement)
 (enhanced_for_statement) (catch_clause) (try_with_resources_statement) (switch_block)] @scope
([(class_declaration name: (_) @title) (interface_declaration name: (_) @title)
  (enum_declaration name: (_) @title) (record_declaration name: (_) @title)
  (annotation_type_declaration name: (_) @title)] @scope (#set! type))
([(object_creation_expression (class_body) @scope) (enum_constant body: (_) @scope)] (#set! type))
(object_creation_expression type: (_) @include (class_body) @into)
(superclass (_) @include)
(super_interfaces (type_list (_) @include))
(extends_interfaces (type_list (_) @include))

; Variables

[(local_variable_declaration type: (_) @type (variable_declarator name: (_) @name @define.field))
 (field_declaration type: (_) @type (variable_declarator name: (_) @name @define.field))
 (constant_declaration type: (_) @type (variable_declarator name: (_) @name @define.field))
 (formal_parameter type: (_) @type name: (_) @name @define.field)
 (resource type: (_) @type name: (_) @name @define.field)
 (enhanced_for_statement type: (_) @type name: (_) @name @define.field)
 (instanceof_expression right: (_) @type name: (_) @name @define.field)
 (catch_formal_parameter (catch_type . (_) @type) name: (_) @name @define.field)
 (spread_parameter (variable_declarator name: (_) @name @define.field))
 (lambda_expression parameters: (identifier) @name @define.field)
 (inferred_parameters (identifier) @name @define.field)]
((local_variable_declaration type: (_) @_var (variable_declarator name: (_) @name value: (_) @value))
  (#eq? @_var "var") (#set! inferred))
((type_parameter (type_identifier) @name) @define.value (#set! incidental))
(type_parameter (type_identifier) @name (type_bound . (_) @value))

; Types and their members

[(class_declaration name: (_) @name) (interface_declaration name: (_) @name)
 (enum_declaration name: (_) @name) (annotation_type_declaration name: (_) @name)
 (record_declaration name: (_) @name parameters: (_) @parameters)] @define.type
(record_declaration parameters: (_ (formal_parameter name: (_) @name @define.value)))
(enum_declaration name: (_) @type body: (_ (enum_constant name: (_) @name) @define.field))
(method_declaration type: (_) @type name: (_) @name parameters: (_) @parameters) @define.function
((constructor_declaration name: (_) @name parameters: (_) @parameters) @define.function
  (#set! name "<init>") (#set! mention))
(annotation_type_element_declaration name: (_) @name) @define.function
((method_declaration (modifiers (marker_annotation name: (_) @_mark)) name: (_) @name)
  (#eq? @_mark "Override") (#set! override))
((method_declaration name: (_) @name) (#any-of? @name "toString" "equals" "hashCode")
  (#set! override))
([(_ (modifiers "private") name: (_) @name)
  (field_declaration (modifiers "private") (variable_declarator name: (_) @name))]
  (#set! private))
([(program (_ name: (_) @name)) (class_body (_ name: (_) @name))
  (field_declaration (variable_declarator name: (_) @name))]
  (#set! confined))
([(_ (modifiers ["public" "protected"]) name: (_) @name)
  (field_declaration (modifiers ["public" "protected"]) (variable_declarator name: (_) @name))]
  (#set! exported))

(formal_parameters (formal_parameter type: (_) @type) @parameter) @list
((formal_parameters (spread_parameter) @parameter) @list (#set! passed "rest"))

; Imports

((import_declaration (scoped_identifier name: (_) @name @value) .) @define.alias (#set! private))
(import_declaration [(identifier) (scoped_identifier)] @include (asterisk))
