; The grammar leaves a macro's arguments unparsed. Without its name, they are a tuple or an array.
((source_file)
  (#set! language.marks_overrides)
  (#set! language.blank "\\b(\\w+::)*(\\w*assert\\w*|e?print(ln)?|format(_args)?|write(ln)?|panic|unreachable|todo|dbg|vec|try|bail|ensure|anyhow|trace|debug|info|warn|error)!(?=[(\\[])"))

; Expressions

[(identifier) (type_identifier)] @word
(scoped_identifier path: (_) @object name: (identifier) @property) @member
(scoped_type_identifier path: (_) @object name: (_) @property) @member
(field_expression value: (_) @object field: (field_identifier) @property) @member
(call_expression function: (_) @callee arguments: (_) @arguments) @call
(self) @self
([(identifier) (type_identifier)] @self.type (#eq? @self.type "Self"))
(crate) @module
(super) @parent
[(scoped_identifier path: (self) @here) (scoped_type_identifier path: (self) @here)
 (scoped_use_list path: (self) @here) (use_wildcard (self) @here)]
(scoped_identifier path: (_) @inner name: (super)) @up
(string_literal) @text
[(integer_literal) (float_literal)] @number
(boolean_literal) @truth
(generic_function function: (_) @inner) @same
(parenthesized_expression (_) @inner) @same
(reference_expression value: (_) @inner) @same
(unary_expression "*" (_) @inner) @same
(await_expression (_) @inner) @same
(struct_expression name: (_) @inner) @instance
(try_expression (_) @inner) @unwrap
(index_expression . (_) @inner) @unwrap
((call_expression function: (field_expression value: (_) @inner field: (_) @_name)) @unwrap
  (#any-of? @_name "unwrap" "expect"))
((call_expression function: (field_expression value: (_) @inner field: (_) @_name)) @same
  (#any-of? @_name "clone" "iter" "iter_mut" "as_ref" "as_mut"))
((call_expression function: (scoped_identifier path: (_) @inner name: (_) @_name)) @instance
  (#eq? @_name "default"))
[(token_tree (identifier) @ignore) (token_repetition (identifier) @ignore)
 (token_tree_pattern (identifier) @ignore) (attribute (identifier) @ignore)
 (lifetime (identifier) @ignore) (label (identifier) @ignore)
 (type_binding name: (_) @ignore)]
(struct_expression name: (_) @object body: (_ (field_initializer field: (_) @property)))

; In any other macro, what looks like a path or a call is one.
(token_tree (identifier) @word . "::")
(token_tree (identifier) @word @callee . (token_tree . "("))
(token_tree (_) @object . "::" . (identifier) @property)
(token_tree (_) @object . "." . (identifier) @property . (token_tree . "("))

; Types

(reference_type type: (_) @inner) @same
(generic_type type: (_) @inner) @same
(generic_type_with_turbofish type: (_) @inner) @same
[(dynamic_type trait: (_) @inner) (abstract_type trait: (_) @inner)] @same
(array_type element: (_) @inner) @wrap
(primitive_type) @literal
((generic_type type: (_) @_name type_arguments: (_ . (_) @inner)) @same
  (#any-of? @_name "Box" "Rc" "Arc"))
((generic_type type: (_) @_name type_arguments: (_ . (_) @inner)) @wrap
  (#match? @_name "\\b(Option|Result|Vec)$"))
((reference_type type: (primitive_type) @_name) @text (#eq? @_name "str"))
((primitive_type) @number (#match? @number "^[iuf]"))
((primitive_type) @truth (#eq? @truth "bool"))
(reference_type type: (array_type)) @collection

; Scopes

[(function_item) (function_signature_item) (closure_expression) (block) (match_arm)
 (if_expression) (while_expression) (for_expression) (type_item)] @scope
(mod_item name: (_) @title body: (_)) @scope
([(struct_item name: (_) @title) (enum_item name: (_) @title) (union_item name: (_) @title)
  (trait_item name: (_) @title) (impl_item)] @scope (#set! type))
(impl_item type: [(type_identifier) @title (generic_type type: (type_identifier) @title)
                  (scoped_type_identifier name: (_) @title)]) @scope
((impl_item type: (scoped_type_identifier name: (_) @name) @value) @define.alias
  (#set! private) (#set! incidental) (#set! mention))
(impl_item trait: (_) @include)
(trait_item bounds: (_ [(type_identifier) (scoped_type_identifier) (generic_type)] @include))

; Variables. A name in a pattern that starts with a capital is a constant or a variant.

(let_declaration pattern: (identifier) @name) @define.value
(let_declaration pattern: (identifier) @name value: (_) @value)
(let_declaration pattern: (identifier) @name type: (_) @type)
(parameter pattern: (identifier) @name type: (_) @type) @define.value
(for_expression pattern: (identifier) @name value: (_) @each @define.value)
([(closure_parameters (identifier) @name @define.value)
  (tuple_pattern (identifier) @name @define.value)
  (tuple_struct_pattern "(" (identifier) @name @define.value)
  (slice_pattern (identifier) @name @define.value)
  (match_pattern . (identifier) @name @define.value)
  (or_pattern (identifier) @name @define.value)
  (ref_pattern (identifier) @name @define.value)
  (mut_pattern (identifier) @name @define.value)
  (reference_pattern (identifier) @name @define.value)
  (captured_pattern . (identifier) @name @define.value)
  (field_pattern pattern: (identifier) @name @define.value)
  (field_pattern name: (shorthand_field_identifier) @name @define.value)]
  (#match? @name "^[a-z_]"))
(let_declaration
  pattern: (tuple_pattern [(identifier) @name (mut_pattern (identifier) @name)])) @define.value
((let_condition pattern: (tuple_struct_pattern type: (_) @_some (identifier) @name)
   value: (_) @each) @define.value
  (#any-of? @_some "Some" "Ok") (#match? @name "^[a-z_]"))
([(type_parameter name: (_) @name) (const_parameter name: (_) @name)] @define.value
  (#set! incidental))
(type_parameter name: (_) @name bounds: (_ . (_) @value))

; Items

([(function_item name: (_) @name parameters: (_) @parameters)
  (function_signature_item name: (_) @name parameters: (_) @parameters)] @define.function
  (#set! private))
[(function_item name: (_) @name return_type: (_) @type)
 (function_signature_item name: (_) @name return_type: (_) @type)]
([(struct_item name: (_) @name) (enum_item name: (_) @name) (union_item name: (_) @name)
  (trait_item name: (_) @name)] @define.type (#set! private))
(struct_item name: (_) @name body: (ordered_field_declaration_list) @parameters)
((struct_item body: (_ (field_declaration name: (_) @name type: (_) @type) @define.field))
  (#set! private))
(enum_variant name: (_) @name) @define.value
(enum_variant name: (_) @name body: (ordered_field_declaration_list) @parameters) @define.function
([(const_item name: (_) @name type: (_) @type) (static_item name: (_) @name type: (_) @type)
  (type_item name: (_) @name type: (_) @value) (associated_type name: (_) @name)] @define.value
  (#set! private))
((mod_item name: (_) @name body: (_)) @define.module (#set! private))
((mod_item name: (_) @name @module @value !body) @define.alias (#set! private) (#set! incidental))
(macro_definition name: (_) @name) @define.value
((token_tree ["fn" "struct" "enum" "trait" "type" "const" "static"]
   . (identifier) @name @define.value)
  (#set! incidental))
((_ (visibility_modifier) name: (_) @name) (#set! public))
((_ (visibility_modifier (crate)) name: (_) @name) (#set! confined))
((trait_item body: (_ (_ name: (_) @name))) (#set! public))
((impl_item trait: (_) body: (_ (_ name: (_) @name))) (#set! public) (#set! override))

(parameters (parameter type: (_) @type) @parameter) @list
((parameters [(self_parameter) (parameter pattern: (self))] @parameter) @list
  (#set! passed "receiver"))
(ordered_field_declaration_list type: (_) @parameter @type) @list

; Imports

(scoped_use_list path: (_) @prefix list: (_) @prefixed)
([(use_declaration argument: [(identifier) @name @value (scoped_identifier name: (_) @name @value)])
  (use_list [(identifier) @name @value (scoped_identifier name: (_) @name @value)])
  (use_as_clause path: (_) @value alias: (_) @name)
  (extern_crate_declaration name: (_) @value alias: (_) @name)] @define.alias
  (#set! private))
((scoped_use_list path: [(identifier) @name @value (scoped_identifier name: (_) @name @value)]
   list: (_ (self) @define.alias))
  (#set! private))
(use_wildcard (_) @include)
((use_declaration (visibility_modifier)) @public)
