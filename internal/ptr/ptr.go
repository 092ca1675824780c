// Package ptr converts between values and the pointers that SDKs use for optional fields.
package ptr

import "reflect"

// Value returns what p points to, or zero for nil.
func Value[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// IfSet returns a pointer to a copy of value, or nil if value is zero. An empty list or map is not zero.
func IfSet[T any](value T) *T {
	if reflect.ValueOf(&value).Elem().IsZero() {
		return nil
	}
	return &value
}
