// Package digest hashes Go values by their content, secrets included, with the same result in every process.
package digest

import (
	"bytes"
	"crypto/sha256"
	"encoding"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"github.com/ensure/ensure"
)

// Of returns the SHA-256 sum of the values. The sum must be kept secret, or keyed, if a value is.
//
// It follows pointers, and leaves out functions and channels. It also leaves out the changing state of a client or a
// logger: the unexported fields behind a pointer to another package's type, unless the type holds only plain data.
func Of(values ...any) []byte {
	sum := sha256.New()
	for _, value := range values {
		w := walker{out: sum, visiting: map[visit]bool{}}
		if value != nil {
			w.home = packageOf(reflect.TypeOf(value))
		}
		w.value(reflect.ValueOf(value), false)
	}
	return sum.Sum(nil)
}

func packageOf(t reflect.Type) string {
	for t.PkgPath() == "" && slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	return t.PkgPath()
}

type walker struct {
	out      io.Writer
	home     string
	visiting map[visit]bool // ends a cycle
}

type visit struct {
	kind    reflect.Type
	address uintptr
	length  int
}

// text writes the length too, so that no two sequences of texts give the same bytes.
func (w walker) text(text string) { fmt.Fprintf(w.out, "%d:%s", len(text), text) }

func (w walker) value(v reflect.Value, behindPointer bool) {
	switch v.Kind() {
	case reflect.Invalid, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		w.text("")
	case reflect.Interface:
		if !v.IsNil() {
			w.text(v.Elem().Type().String())
		}
		w.value(v.Elem(), false)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		w.reference(v)
	case reflect.Array:
		w.items(v)
	case reflect.Struct:
		w.fields(v, behindPointer)
	case reflect.String:
		w.text(v.String()) // and not the type's String method, which may hide the value
	default:
		w.text(number(v))
	}
}

func number(v reflect.Value) string {
	switch {
	case v.CanInt():
		return fmt.Sprint(v.Int())
	case v.CanUint():
		return fmt.Sprint(v.Uint())
	case v.CanFloat():
		return fmt.Sprint(v.Float())
	case v.CanComplex():
		return fmt.Sprint(v.Complex())
	default:
		return fmt.Sprint(v.Bool())
	}
}

func (w walker) reference(v reflect.Value) {
	at := visit{kind: v.Type(), address: v.Pointer()}
	if v.Kind() == reflect.Slice {
		at.length = v.Len()
	}
	if v.IsNil() || w.visiting[at] {
		w.text("nil")
		return
	}
	w.visiting[at] = true
	defer delete(w.visiting, at)
	switch w.text("set"); v.Kind() {
	case reflect.Pointer:
		w.value(v.Elem(), true)
	case reflect.Slice:
		w.items(v)
	default:
		w.entries(v)
	}
}

func (w walker) items(v reflect.Value) {
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
		w.text(string(v.Bytes()))
		return
	}
	w.text(fmt.Sprint(v.Len()))
	for _, item := range v.Seq2() {
		w.value(item, false)
	}
}

func (w walker) entries(v reflect.Value) {
	var entries [][]byte
	for key, value := range v.Seq2() {
		var entry bytes.Buffer
		inner := walker{&entry, w.home, w.visiting}
		inner.value(key, false)
		inner.value(value, false)
		entries = append(entries, entry.Bytes())
	}
	slices.SortFunc(entries, bytes.Compare)
	w.text(string(slices.Concat(entries...)))
}

// fields leaves out those that are zero, so that a struct's sum stays the same when a release adds a field to it.
func (w walker) fields(v reflect.Value, behindPointer bool) {
	private := behindPointer && v.Type().PkgPath() != w.home && !isPlain(v.Type(), map[reflect.Type]bool{})
	if private {
		w.text(encoded(v.Addr()))
	}
	for field, value := range v.Fields() {
		if (field.IsExported() || !private) && !value.IsZero() {
			w.text(field.Name)
			w.value(value, false)
		}
	}
	w.text("")
}

// isPlain reports whether a type holds only text and numbers, as a URL's password does. A client or a logger has
// a lock, a function, an interface or a pointer.
func isPlain(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || t == reflect.TypeFor[ensure.Secret]() {
		return true
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type, seen) {
				return false
			}
		}
		return !strings.HasPrefix(t.PkgPath(), "sync")
	case reflect.Slice, reflect.Array, reflect.Map:
		return isPlain(t.Elem(), seen)
	default:
		return t.Kind() == reflect.String || t.Kind() <= reflect.Complex128
	}
}

// encoded returns the content of a value that can encode itself, such as a URL with its password.
func encoded(pointer reflect.Value) string {
	var content []byte
	if pointer.CanInterface() {
		switch value := pointer.Interface().(type) {
		case encoding.BinaryMarshaler:
			content, _ = value.MarshalBinary() // a value that cannot be encoded has only its exported fields
		case encoding.TextMarshaler:
			content, _ = value.MarshalText()
		}
	}
	return string(content)
}
