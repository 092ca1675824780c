package specfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/fault"
)

// Decoder fills structs from nodes. Keys match field names without regard to case and underscores.
// A scalar is read as whatever its field needs, and null leaves a field unset.
type Decoder struct {
	// Aliases gives, for a struct type, other keys and the field that each stands for.
	Aliases map[reflect.Type]map[string]string
	// Unions gives, for an interface type, the member for each key: a struct with a field Value.
	Unions map[reflect.Type]map[string]reflect.Type
	// Documents gives, for an interface type that holds free-form data, the way to make one.
	Documents map[reflect.Type]func(value any) any
	// EmptyIsUnset leaves a list or map nil when it has nothing in it.
	EmptyIsUnset bool

	keys   map[reflect.Type]keySet
	faults fault.List
}

// Faultf records a fault of the caller's own finding, for Decode to report with the rest.
func (d *Decoder) Faultf(n *Node, path, format string, args ...any) {
	if path != "" {
		path += ": "
	}
	d.faults.Addf("line %d: %s%s", n.Line, path, fmt.Sprintf(format, args...))
}

// Decode fills the struct that target points to, and reports all faults together.
func (d *Decoder) Decode(n *Node, target any) error {
	d.keys = map[reflect.Type]keySet{}
	d.decode(n, reflect.ValueOf(target).Elem(), "")
	return d.faults.Err(ensure.ErrInvalid)
}

func (d *Decoder) decode(n *Node, v reflect.Value, path string) {
	if n.Kind == Null {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(n, v.Elem(), path)
	case reflect.Struct:
		if d.expect(n, Mapping, path) {
			d.decodeStruct(n, v, path)
		}
	case reflect.Interface:
		d.decodeInterface(n, v, path)
	case reflect.Slice:
		if d.expect(n, List, path) && (len(n.Children) > 0 || !d.EmptyIsUnset) {
			v.Set(reflect.MakeSlice(v.Type(), len(n.Children), len(n.Children)))
			for i, item := range n.Children {
				d.decodeItem(item, v.Index(i), path+"["+strconv.Itoa(i)+"]")
			}
		}
	case reflect.Map:
		if isIntrinsic(n) {
			d.Faultf(n, path, "functions such as Ref cannot be resolved here; give the value")
		} else if d.expect(n, Mapping, path) && (len(n.Children) > 0 || !d.EmptyIsUnset) {
			v.Set(reflect.MakeMap(v.Type()))
			for _, entry := range n.Children {
				value := reflect.New(v.Type().Elem()).Elem()
				d.decodeItem(entry, value, path+"["+entry.Key+"]")
				v.SetMapIndex(reflect.ValueOf(entry.Key).Convert(v.Type().Key()), value)
			}
		}
	default:
		if d.expect(n, Scalar, path) {
			d.decodeScalar(n, v, path)
		}
	}
}

// isIntrinsic reports whether n is a call to CloudFormation, whose keys start with a capital.
func isIntrinsic(n *Node) bool {
	if n.Kind != Mapping || len(n.Children) != 1 || strings.IndexFunc(n.Key, unicode.IsUpper) != 0 {
		return false
	}
	return n.Children[0].Key == "Ref" || strings.HasPrefix(n.Children[0].Key, "Fn::")
}

func (d *Decoder) expect(n *Node, kind Kind, path string) bool {
	if n.Kind != kind {
		d.Faultf(n, path, "expected %s, found %s", kind, n.Kind)
	}
	return n.Kind == kind
}

func (d *Decoder) decodeItem(n *Node, v reflect.Value, path string) {
	if n.Kind == Null {
		d.Faultf(n, path, "the value is missing; give one, in quotes if it is empty or the word null")
	}
	d.decode(n, v, path)
}

func (d *Decoder) decodeStruct(n *Node, v reflect.Value, path string) {
	keys := d.keysOf(v.Type())
	given := map[string]*Node{}
	for _, entry := range n.Children {
		key, ok := keys[fold(entry.Key)]
		switch first := given[key.field]; {
		case !ok && d.faults.Full():
			d.faults.Addf("unknown key") // only counted, so spare the search
		case !ok && entry.Omitted: // it may be part of a secret
			d.Faultf(entry, path, "an unknown key has no value; write key: value, and quote a value that holds a comma")
		case !ok:
			d.Faultf(entry, path, "unknown key %q; the nearest known one is %q", entry.Key, keys.nearest(entry.Key))
		case entry.Kind == Null:
		case first != nil:
			d.Faultf(entry, path, "the key %q repeats %q from line %d", entry.Key, first.Key, first.Line)
		default:
			given[key.field] = entry
			d.decode(entry, v.FieldByName(key.field), join(path, entry.Key))
		}
	}
}

func (d *Decoder) decodeInterface(n *Node, v reflect.Value, path string) {
	if wrap, ok := d.Documents[v.Type()]; ok {
		v.Set(reflect.ValueOf(wrap(n.untyped())))
		return
	}
	if !d.expect(n, Mapping, path) {
		return
	}
	set := 0
	for _, entry := range n.Children {
		if entry.Kind != Null {
			set++
		}
	}
	var known []string
	for key, memberType := range d.Unions[v.Type()] {
		known = append(known, key)
		if entry := n.Get(key); entry != nil && set == 1 {
			member := reflect.New(memberType)
			d.decode(entry, member.Elem().FieldByName("Value"), join(path, entry.Key))
			v.Set(member)
			return
		}
	}
	slices.Sort(known)
	d.Faultf(n, path, "expected exactly one of the keys %q", known)
}

func (d *Decoder) decodeScalar(n *Node, v reflect.Value, path string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(n.Text)
	case reflect.Bool:
		value, ok := n.Bool()
		if !ok {
			d.Faultf(n, path, "%.40q is not true or false", n.Text)
		}
		v.SetBool(value)
	default:
		d.decodeNumber(n, v, path)
	}
}

func (d *Decoder) decodeNumber(n *Node, v reflect.Value, path string) {
	value, err := strconv.ParseFloat(n.Text, 64)
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange), math.IsNaN(value):
		d.Faultf(n, path, "%.40q is not a number", n.Text)
	case math.Abs(value) > math.MaxInt32:
		d.Faultf(n, path, "%.40s is out of range", n.Text)
	case v.CanFloat():
		v.SetFloat(value)
	case !v.CanInt() || value != math.Trunc(value):
		d.Faultf(n, path, "%.40s is not a whole number", n.Text)
	default:
		v.SetInt(int64(value))
	}
}

// untyped returns the node as maps, slices, strings, numbers and booleans.
func (n *Node) untyped() any {
	switch n.Kind {
	case Null:
		return nil
	case List:
		items := make([]any, len(n.Children))
		for i, item := range n.Children {
			items[i] = item.untyped()
		}
		return items
	case Mapping:
		entries := make(map[string]any, len(n.Children))
		for _, entry := range n.Children {
			entries[entry.Key] = entry.untyped()
		}
		return entries
	default:
		if whole, err := strconv.ParseInt(n.Text, 10, 64); n.Bare && err == nil {
			return whole // a float would round a long ID
		}
		var value any
		if !n.Bare || json.Unmarshal([]byte(strings.ToLower(n.Text)), &value) != nil {
			return n.Text
		}
		return value
	}
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
