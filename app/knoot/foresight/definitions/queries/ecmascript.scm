; What JavaScript and TypeScript share.

((program)
  (#set! language.constructor "constructor") (#set! language.inherits_constructors)
  (#set! language.hoists))

; Expressions

[(identifier) (shorthand_property_identifier)] @word
(member_expression object: (_) @object property: (_) @property) @member
(call_expression function: (_) @callee) @call
(call_expression function: (_) @callee arguments: (arguments) @arguments)
(new_expression constructor: (_) @callee arguments: (_)? @arguments) @call
(spread_element) @argument
(this) @self
(super) @super
([(identifier) (member_expression)] @here (#match? @here "^(module\\.)?exports$"))
(regex) @literal
(array) @collection
[(string) (template_string)] @text
(number) @number
[(true) (false)] @truth
(parenthesized_expression . (_) @inner) @same
(await_expression (_) @inner) @same
(subscript_expression object: (_) @inner) @unwrap

; Scopes

[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body)
 (arrow_function) (method_definition)] @scope
([(function_declaration) (function_expression) (generator_function)
  (generator_function_declaration)] @scope (#set! detached))
((object (method_definition) @scope) (#set! detached))
([(class_declaration) (class)] @scope (#set! type))
(class_declaration name: (_) @title) @scope
(variable_declarator name: (identifier) @title value: (class) @scope)

; Variables. Nothing at the top of a file is public until it is exported.

((variable_declarator name: (identifier) @name) @define.value (#set! private))
(variable_declarator name: (identifier) @name value: (_) @value)
([(object_pattern (shorthand_property_identifier_pattern) @name @define.value)
  (object_assignment_pattern left: (shorthand_property_identifier_pattern) @name @define.value)
  (pair_pattern value: (identifier) @name @define.value)
  (array_pattern (identifier) @name @define.value)
  (rest_pattern (identifier) @name @define.value)
  (assignment_pattern left: (identifier) @name @define.value)
  (catch_clause parameter: (identifier) @name @define.value)
  (arrow_function parameter: (identifier) @name @define.value)
  (function_expression name: (identifier) @name @define.value)
  (class name: (_) @name @define.value)]
  (#set! incidental))
(for_in_statement left: (identifier) @name @define.value "of" right: (_) @each)
(for_in_statement left: (identifier) @name @define.value "in")
((assignment_expression left: (member_expression object: (this) property: (_) @name)
   right: (_) @value) @define.value (#set! attribute))

; Functions and classes

([(function_declaration name: (_) @name parameters: (_) @parameters)
  (generator_function_declaration name: (_) @name parameters: (_) @parameters)]
  @define.function (#set! private))
(variable_declarator name: (identifier) @name
  value: [(arrow_function parameters: (_) @parameters)
          (arrow_function parameter: (_) @parameters)
          (function_expression parameters: (_) @parameters)
          (generator_function parameters: (_) @parameters)]) @define.function
(arrow_function parameter: (_) @parameter @list)
((class_declaration name: (_) @name) @define.type (#set! private))
(variable_declarator name: (identifier) @name value: (class)) @define.type
(class_body (method_definition name: (_) @name parameters: (_) @parameters) @define.function)
(class_body (method_definition ["get" "set"] name: (_) @name) @define.value)
((method_definition name: (_) @name) (#any-of? @name "toString" "valueOf") (#set! override))

; An object with a name is as good as a class.
((variable_declarator name: (identifier) @title value: (object) @scope) (#set! type))
((export_statement value: [(object) (class)] @scope) (#set! type) (#set! title "default"))
(variable_declarator value: (object (spread_element (_) @include)))
([(variable_declarator value: (object [
    (shorthand_property_identifier) @name @value @define.value
    (pair key: (property_identifier) @name value: (_) @value) @define.value]))
  (export_statement value: (object [
    (shorthand_property_identifier) @name @value @define.value
    (pair key: (property_identifier) @name value: (_) @value) @define.value]))])
[(variable_declarator value: (object [
   (method_definition name: (_) @name parameters: (_) @parameters)
   (pair key: (property_identifier) @name value: (_ parameters: (_) @parameters))]
   @define.function))
 (export_statement value: (object
   (method_definition name: (_) @name parameters: (_) @parameters) @define.function))]
((variable_declarator value: (object (method_definition) @scope)) (#set! attached))
(assignment_expression
  left: (member_expression object: (identifier) @owner property: (_) @name)
  right: (_ parameters: (_) @parameters) @scope
  (#not-match? @owner "^(exports|module)$")) @define.function
(assignment_expression
  left: (member_expression
    object: (member_expression object: (identifier) @owner property: (_) @_prototype)
    property: (_) @name)
  right: (_ parameters: (_) @parameters) @scope
  (#eq? @_prototype "prototype")) @define.function

; Imports

(import_statement source: (string (string_fragment) @module))
(export_statement source: (string (string_fragment) @module))
((import_statement (import_clause (identifier) @property @name @value) @define.alias
   source: (string (_) @object))
  (#set! property "default") (#set! private))
((import_statement (import_clause (namespace_import (identifier) @name) @define.alias)
   source: (string (_) @value))
  (#set! private))
((import_statement
   (import_clause (named_imports
     [(import_specifier name: (_) @property @value @name !alias)
      (import_specifier name: (_) @property @value alias: (_) @name)] @define.alias))
   source: (string (_) @object))
  (#set! private))

((call_expression function: (_) @_load arguments: (_ . (string (_) @module @inner) .)) @same
  (#any-of? @_load "require" "import"))
((variable_declarator name: (identifier) @name value: (_) @_load) @define.alias
  (#match? @_load "^(require|await import)\\([^()]*\\)(\\.\\w+)*$"))
(variable_declarator
  name: (object_pattern
    [(shorthand_property_identifier_pattern) @property @name @value
     (pair_pattern key: (_) @property @value value: (identifier) @name)])
  value: (_) @object)
((variable_declarator
   name: (object_pattern
     [(shorthand_property_identifier_pattern) @name
      (pair_pattern value: (identifier) @name)] @define.alias)
   value: (_) @_load)
  (#match? @_load "^(require|await import)\\(") (#set! private))

; Exports

((export_statement "default"? @_default declaration: [
   (_ name: (_) @name) (_ (variable_declarator name: (identifier) @name))])
  (#not-eq? @_default "default") (#set! public))
(export_statement "default" @name @define.alias declaration: (_ name: (_) @value @word))
(export_statement "default" declaration: (_ name: (_) @ignore))
(export_statement "default" @name @define.value value: (_) @value)
(export_statement "default" @name @define.alias value: (identifier))
(export_statement "default" @name @define.function value: (_ parameters: (_) @parameters))
(export_statement "default" @name @define.type value: (class))
((export_specifier name: (_) @value @name !alias) @define.alias (#set! export))
((export_specifier name: (_) @value alias: (_) @name) @define.alias (#set! export))
(export_statement (export_clause (export_specifier name: (_) @property))
  source: (string (_) @object))
(export_statement "*" source: (string (_) @include))
(export_statement (namespace_export (_) @name) @define.alias source: (string (_) @value))

((assignment_expression left: (member_expression object: (_) @_exports property: (_) @name)
   right: (_) @value) @define.value
  (#any-of? @_exports "exports" "module.exports") (#set! export))
((assignment_expression left: (member_expression object: (_) @_exports property: (_) @name)
   right: (identifier)) @define.alias
  (#any-of? @_exports "exports" "module.exports"))
((assignment_expression left: (member_expression object: (_) @_exports property: (_) @name)
   right: (_ parameters: (_) @parameters)) @define.function
  (#any-of? @_exports "exports" "module.exports"))
((assignment_expression left: (_) @_exports right: (object [
   (shorthand_property_identifier) @name @value @define.alias
   (pair key: (property_identifier) @name value: (_) @value) @define.value
   (spread_element (_) @include)]))
  (#eq? @_exports "module.exports") (#set! export))
((assignment_expression left: (_) @_exports right: (object [
   (pair key: (property_identifier) @name value: (identifier)) @define.alias
   (pair key: (property_identifier) @name value: (_ parameters: (_) @parameters)) @define.function
   (method_definition name: (_) @name parameters: (_) @parameters) @define.function]))
  (#eq? @_exports "module.exports"))
((assignment_expression left: (_) @name
   right: [(identifier) (call_expression) (new_expression) (member_expression)] @value @include)
  @define.alias (#eq? @name "module.exports") (#set! name "default"))
((assignment_expression left: (_) @name right: (_ parameters: (_) @parameters)) @define.function
  (#eq? @name "module.exports") (#set! name "default"))
((assignment_expression left: (_) @name right: (class) @scope) @define.type
  (#eq? @name "module.exports") (#set! name "default") (#set! title "default"))
