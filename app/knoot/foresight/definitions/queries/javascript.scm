; Follows ecmascript.scm.

(class_heritage (_) @include)
(field_definition property: (_) @name) @define.value
(field_definition property: (_) @name value: (_) @value)
(field_definition property: (_) @name value: (_ parameters: (_) @parameters)) @define.function

(formal_parameters (identifier) @name @define.value)
(formal_parameters [(identifier) (object_pattern) (array_pattern)] @parameter) @list
((formal_parameters (assignment_pattern) @parameter) @list (#set! optional))
((formal_parameters (rest_pattern) @parameter) @list (#set! passed "rest"))
