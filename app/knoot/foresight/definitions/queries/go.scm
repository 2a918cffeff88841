(package_clause (package_identifier) @package)

; Expressions

[(identifier) (type_identifier)] @word
(qualified_type package: (_) @word @object name: (_) @property) @member
(selector_expression operand: (_) @object field: (_) @property) @member
(call_expression function: (_) @callee arguments: (_) @arguments) @call
(variadic_argument) @argument
(keyed_element key: (literal_element (identifier) @ignore))
(composite_literal type: (map_type) body: (_ (keyed_element key: (_ (identifier) @word))))
(composite_literal type: [(type_identifier) (qualified_type)] @object
  body: (_ (keyed_element key: (_ (identifier) @property))))
[(interpreted_string_literal) (raw_string_literal)] @text
[(int_literal) (float_literal)] @number
[(true) (false)] @truth
(parenthesized_expression (_) @inner) @same
(unary_expression operator: ["&" "*"] operand: (_) @inner) @same
(composite_literal type: (_) @inner) @instance
(type_assertion_expression type: (_) @inner) @instance
(index_expression operand: (_) @inner) @unwrap
((call_expression function: (_) @_new arguments: (_ . (_) @inner)) @instance
  (#any-of? @_new "new" "make"))

; Types

(pointer_type (_) @inner) @same
(generic_type type: (_) @inner) @same
[(slice_type element: (_) @inner) (array_type element: (_) @inner) (map_type value: (_) @inner)]
  @wrap
((type_identifier) @text (#eq? @text "string"))
((type_identifier) @number (#match? @number "^(u?int\\d*|float\\d+|byte|rune)$"))
((type_identifier) @truth (#eq? @truth "bool"))
[(slice_type) (map_type)] @collection

; Scopes

[(function_declaration) (method_declaration) (method_elem) (func_literal) (function_type) (block)
 (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
 (expression_case) (type_case) (default_case) (communication_case)] @scope
((type_spec name: (_) @title) @scope (#set! type))
(type_spec type: (struct_type (_ (field_declaration !name type: (_) @include))))
(type_spec type: (interface_type (type_elem . (_) @include .)))

; Variables

[(var_spec name: (identifier) @name) (const_spec name: (identifier) @name)] @define.value
[(var_spec name: (identifier) @name type: (_) @type)
 (const_spec name: (identifier) @name type: (_) @type)]
[(var_spec . (identifier) @name value: (_ . (_) @value))
 (const_spec . (identifier) @name value: (_ . (_) @value))]
((var_spec name: (identifier) @name) (#eq? @name "_") (#set! incidental))
(short_var_declaration left: (_ (identifier) @name)) @define.value
(short_var_declaration left: (_ . (identifier) @name) right: (_ . (_) @value))
(range_clause left: (_ (identifier) @name) ":=") @define.value
(range_clause left: (_ (_) . (identifier) @name) right: (_) @each)
(receive_statement left: (_ (identifier) @name) ":=") @define.value
(type_switch_statement alias: (_ (identifier) @name) value: (_) @define.value)
(parameter_declaration name: (identifier) @name type: (_) @type) @define.value
(variadic_parameter_declaration name: (_) @name) @define.value
((type_parameter_declaration name: (identifier) @name) @define.value (#set! incidental))

; Functions and types

(type_spec name: (_) @name) @define.type
(type_alias name: (_) @name type: (_) @value) @define.value
(type_spec type: (struct_type (_
  (field_declaration name: (field_identifier) @name type: (_) @type) @define.value)))
((type_spec type: (struct_type (_ (field_declaration !name
   type: [(type_identifier) @name (qualified_type name: (_) @name)] @type) @define.value)))
  (#set! incidental) (#set! mention))
(function_declaration name: (_) @name parameters: (_) @parameters) @define.function
(type_spec type: (interface_type
  (method_elem name: (_) @name parameters: (_) @parameters) @define.function))
(method_declaration
  receiver: (_ (_ type: [
    (type_identifier) @owner (generic_type type: (_) @owner)
    (pointer_type [(type_identifier) @owner (generic_type type: (_) @owner)])]))
  name: (_) @name parameters: (_) @parameters) @define.function
[(function_declaration name: (_) @name result: (_) @type)
 (method_declaration name: (_) @name result: (_) @type)
 (method_elem name: (_) @name result: (_) @type)]
(_ result: (parameter_list . (parameter_declaration type: (_) @inner)) @same)

(parameter_list (parameter_declaration name: (identifier) @parameter type: (_) @type)) @list
(parameter_list (parameter_declaration !name type: (_) @type) @parameter) @list
((parameter_list (variadic_parameter_declaration) @parameter) @list (#set! passed "rest"))

; Imports

(import_spec path: (_ (_) @module))
((import_spec !name path: (_ (_) @name @value)) @define.alias
  (#set! trim "[/.]v\\d+$|^.*/(?!v\\d+$)(go-)?") (#set! private))
((import_spec name: (package_identifier) @name path: (_ (_) @value)) @define.alias (#set! private))
(import_spec name: (dot) path: (_ (_) @include))
