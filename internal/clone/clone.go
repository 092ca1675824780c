// Package clone copies specs, so that a change to the copy leaves the original as it is.
package clone

import "reflect"

// Deep returns a copy that shares no pointer, list or map with value. Unexported fields are copied only as by assignment.
func Deep[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem(), false)
	return value
}

// WithoutEmpty is Deep, but makes each empty list or map nil. A server describes what is unset
// as empty, whereas an empty list in a spec clears a setting.
func WithoutEmpty[T any](value T) T {
	detach(reflect.ValueOf(&value).Elem(), true)
	return value
}

// detach replaces all that a settable value refers to with copies.
func detach(v reflect.Value, dropEmpty bool) {
	copyOf := func(original reflect.Value) reflect.Value {
		twin := reflect.New(original.Type()).Elem()
		twin.Set(original)
		detach(twin, dropEmpty)
		return twin
	}
	switch kind := v.Kind(); {
	case v.IsZero():
	case dropEmpty && (kind == reflect.Slice || kind == reflect.Map) && v.Len() == 0:
		v.SetZero()
	case kind == reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case kind == reflect.Interface:
		v.Set(copyOf(v.Elem()))
	case kind == reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() {
				detach(member, dropEmpty)
			}
		}
	case kind == reflect.Slice:
		twin := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		for i := range v.Len() {
			twin.Index(i).Set(copyOf(v.Index(i)))
		}
		v.Set(twin)
	case kind == reflect.Map:
		twin := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, item := range v.Seq2() {
			twin.SetMapIndex(key, copyOf(item))
		}
		v.Set(twin)
	}
}
