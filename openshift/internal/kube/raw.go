package kube

import (
	"encoding/json"
	"maps"
)

// Object is a JSON object whose members are kept as the server sent them. Editing an Object, and not a Go type,
// keeps the fields that a newer Kubernetes has added.
type Object map[string]json.RawMessage

// Member returns the object under a name, or an empty Object if the name is missing.
func (o Object) Member(name string) Object {
	member := Object{}
	if json.Unmarshal(o[name], &member) != nil || member == nil {
		return Object{}
	}
	return member
}

// Items returns the objects of the list under a name.
func (o Object) Items(name string) (items []Object) {
	if json.Unmarshal(o[name], &items) != nil {
		return nil
	}
	return items
}

// With returns a copy that has one member replaced.
func (o Object) With(name string, value any) Object {
	edited := Object{}
	maps.Copy(edited, o)
	edited[name], _ = json.Marshal(value) // the API's types always encode
	return edited
}

// Without returns a copy that lacks one member.
func (o Object) Without(name string) Object {
	edited := maps.Clone(o)
	delete(edited, name)
	return edited
}
