; Follows ecmascript.scm.

; Types

(type_identifier) @word
(nested_type_identifier module: (_) @object name: (_) @property) @member
(nested_identifier object: (_) @object property: (_) @property) @member
(this_type) @self.type
(type_annotation (_) @inner) @same
(generic_type name: (_) @inner) @same
(non_null_expression (_) @inner) @same
(readonly_type (_) @inner) @same
(union_type . (_) @inner . (literal_type [(null) (undefined)]) .) @same
(as_expression (_) . (_) @inner .) @instance
(array_type (_) @inner) @wrap
(predefined_type) @literal
((generic_type name: (_) @_name type_arguments: (_ . (_) @inner)) @same
  (#any-of? @_name "Promise" "Readonly" "Partial"))
((generic_type name: (_) @_name type_arguments: (_ . (_) @inner)) @wrap
  (#any-of? @_name "Array" "ReadonlyArray" "Set" "Iterable"))
((type_annotation (_) @_name) @text (#eq? @_name "string"))
((type_annotation (_) @_name) @number (#eq? @_name "number"))
((type_annotation (_) @_name) @truth (#eq? @_name "boolean"))
(type_annotation (array_type)) @collection

; Scopes

[(function_signature) (method_signature) (abstract_method_signature) (function_type)
 (constructor_type) (call_signature) (construct_signature) (index_signature)] @scope
([(abstract_class_declaration name: (_) @title) (interface_declaration name: (_) @title)
  (enum_declaration name: (_) @title) (type_alias_declaration name: (_) @title)]
  @scope (#set! type))
(internal_module name: (identifier) @title body: (_) @scope)
(extends_clause value: (_) @include)
(implements_clause (_) @include)
(extends_type_clause type: (_) @include)
(type_alias_declaration value: [(type_identifier) (generic_type) (nested_type_identifier)] @include)
(type_alias_declaration value: (intersection_type [(type_identifier) (generic_type)] @include))

; Definitions

([(abstract_class_declaration name: (_) @name) (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name) (type_alias_declaration name: (_) @name)] @define.type
  (#set! private))
((internal_module name: (identifier) @name) @define.module (#set! private))
((function_signature name: (_) @name parameters: (_) @parameters) @define.function (#set! private))
((export_statement (ambient_declaration [(_ name: (_) @name) (_ (_ name: (identifier) @name))]))
  (#set! public))
(enum_body [(property_identifier) @name (enum_assignment name: (_) @name)] @define.value)
([(type_parameter name: (_) @name) (mapped_type_clause name: (_) @name)
  (infer_type . (type_identifier) @name) (index_signature name: (_) @name)] @define.value
  (#set! incidental))
(type_parameter name: (_) @name constraint: (_ (_) @value))
((import_require_clause (identifier) @name source: (string (_) @module @value)) @define.alias
  (#set! private))
((export_statement "=" @name @define.alias (identifier) @value @include) (#set! name "default"))

(variable_declarator name: (identifier) @name type: (_) @type value: [
  (identifier) (call_expression) (new_expression) (member_expression) (array) (await_expression)
  (null) (undefined) (subscript_expression) (ternary_expression) (binary_expression)]?)
(variable_declarator name: (identifier) @name value: (arrow_function return_type: (_) @type))
[(function_declaration name: (_) @name return_type: (_) @type)
 (function_signature name: (_) @name return_type: (_) @type)
 (method_definition name: (_) @name return_type: (_) @type)
 (method_signature name: (_) @name return_type: (_) @type)
 (abstract_method_signature name: (_) @name return_type: (_) @type)]

(public_field_definition name: (_) @name) @define.value
(public_field_definition name: (_) @name value: (_) @value)
(public_field_definition name: (_) @name type: (_) @type)
(public_field_definition name: (_) @name value: (arrow_function parameters: (_) @parameters))
  @define.function
; A declared type overrules the function that is assigned.
[(variable_declarator name: (identifier) @name type: (_) value: (_ parameters: (_)))
 (public_field_definition name: (_) @name type: (_))] @define.value
[(variable_declarator name: (identifier) @name type: (_ (function_type parameters: (_) @parameters)))
 (public_field_definition name: (_) @name type: (_ (function_type parameters: (_) @parameters)))]
  @define.function
[(interface_body (property_signature name: (_) @name type: (_) @type) @define.value)
 (type_alias_declaration
   value: (object_type (property_signature name: (_) @name type: (_) @type) @define.value))]
[(interface_body (method_signature name: (_) @name parameters: (_) @parameters) @define.function)
 (class_body (method_signature name: (_) @name parameters: (_) @parameters) @define.function)
 (type_alias_declaration value: (object_type
   (method_signature name: (_) @name parameters: (_) @parameters) @define.function))]
(abstract_method_signature name: (_) @name parameters: (_) @parameters) @define.function
((method_definition (override_modifier) name: (_) @name) (#set! override))
((method_definition (accessibility_modifier "private") name: (_) @name) (#set! private))

; Parameters

[(required_parameter pattern: (identifier) @name type: (_)? @type)
 (optional_parameter pattern: (identifier) @name type: (_)? @type)] @define.value
((required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name)
  (#set! attribute))
(formal_parameters (required_parameter type: (_)? @type) @parameter) @list
((formal_parameters
   [(optional_parameter type: (_)? @type) (required_parameter value: (_))] @parameter) @list
  (#set! optional))
((formal_parameters (required_parameter pattern: (rest_pattern)) @parameter) @list
  (#set! passed "rest"))
((formal_parameters (required_parameter pattern: (this)) @parameter) @list (#set! passed "never"))
