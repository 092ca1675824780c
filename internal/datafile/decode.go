package datafile

import (
	"cmp"
	"encoding"
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ensure/ensure/internal/errs"
)

// Form describes how a file's layout for a struct differs from the struct's fields. The struct names its
// Form as the type of a blank first field. That way the struct is read the same at any depth of a file, and
// needs no exported method.
type Form interface {
	// Rewrite converts a mapping so that it has the struct's own keys, and returns the Dialect to read it
	// with.
	Rewrite(d *Decoder, mapping *Node) (*Node, Dialect)
}

// SwitchForm is a Form that refuses some blocks without their on/off field.
type SwitchForm interface {
	// Switches gives, for a struct type, the field that Write must not leave out when it is false.
	Switches() map[reflect.Type]string
}

// formOf returns the Form that a struct names, if that is an F.
func formOf[F any](t reflect.Type) (none F, ok bool) {
	if t.NumField() == 0 || t.Field(0).Name != "_" {
		return none, false
	}
	return reflect.TypeAssert[F](reflect.Zero(t.Field(0).Type))
}

// Dialect holds the decoding rules that apply inside the struct of a Form.
type Dialect struct {
	// Aliases gives, for a struct type, other keys and the field that each stands for.
	Aliases map[reflect.Type]map[string]string
	// Unions gives, for an interface type, the member for each key: a struct with a field Value.
	Unions map[reflect.Type]map[string]reflect.Type
	// Documents gives, for an interface type that holds free-form data, the function that makes a value of it.
	Documents map[reflect.Type]func(value any) any
	// Intrinsics means that the file may come from CloudFormation. A function such as Ref is then a problem,
	// and is not read as a map.
	Intrinsics bool
	// EmptyIsUnset leaves a list or map nil when the file gives it no items.
	EmptyIsUnset bool
}

// Decoder fills values from nodes. Keys match field names without regard to case and underscores.
// A scalar is read as whatever its field needs, and null leaves a field unset.
type Decoder struct {
	dialect  Dialect
	keys     map[reflect.Type]keySet
	formPath string // the path of the struct whose Form is being called

	problems errs.Problems
	dropped  int // how many problems were found past maxProblems
}

// Read calls Parse and then Decode.
func Read[T any](data []byte) (T, error) { return ReadWith[T](data, Syntax{}) }

// ReadWith is Read for another kind of file. It replaces variables between parsing and decoding.
func ReadWith[T any](data []byte, syntax Syntax) (none T, _ error) {
	root, err := syntax.Parse(data)
	var d Decoder
	if err == nil && syntax.Variables != nil {
		x := expander{Syntax: syntax, decoder: &d, known: map[string]variable{}, reported: map[string]bool{}}
		err = x.expand(root)
	}
	if err != nil {
		return none, err
	}
	return decodeRoot[T](&d, root)
}

// Decode fills a T from a parsed file. It reports all problems in one error, beside the zero value.
func Decode[T any](root *Node) (T, error) { return decodeRoot[T](&Decoder{}, root) }

func decodeRoot[T any](d *Decoder, root *Node) (T, error) {
	var value, none T
	d.keys = map[reflect.Type]keySet{}
	d.decode(root, reflect.ValueOf(&value).Elem(), "")
	if err := d.err(); err != nil {
		return none, err
	}
	return value, nil
}

func (d *Decoder) decode(n *Node, v reflect.Value, path string) {
	switch t := v.Type(); {
	case n.Kind == Null:
	case isScalar(t):
		if d.expect(n, Scalar, path) {
			d.decodeScalar(n, v, path)
		}
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		d.decode(n, v.Elem(), path)
	case t.Kind() == reflect.Struct && len(d.keysOf(t)) > 0:
		if d.expect(n, Mapping, path) {
			d.decodeStruct(n, v, path)
		}
	case t.Kind() == reflect.Slice:
		d.decodeList(n, v, path)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		d.decodeMap(n, v, path)
	case d.dialect.Documents[t] != nil:
		v.Set(reflect.ValueOf(d.dialect.Documents[t](n.untyped())))
	case d.dialect.Unions[t] != nil:
		d.decodeUnion(n, v, path)
	default:
		d.addProblem(n, path, "a %s cannot be set from a file; set it in the program", t)
	}
}

func (d *Decoder) decodeList(n *Node, v reflect.Value, path string) {
	if d.expect(n, List, path) && (len(n.Children) > 0 || !d.dialect.EmptyIsUnset) {
		v.Set(reflect.MakeSlice(v.Type(), len(n.Children), len(n.Children)))
		for i, item := range n.Children {
			d.decodeItem(item, v.Index(i), path+"["+strconv.Itoa(i)+"]")
		}
	}
}

func (d *Decoder) decodeMap(n *Node, v reflect.Value, path string) {
	if d.dialect.Intrinsics && isIntrinsic(n) {
		d.addProblem(n, path, "functions such as Ref cannot be resolved here; give the value")
	} else if d.expect(n, Mapping, path) && (len(n.Children) > 0 || !d.dialect.EmptyIsUnset) {
		v.Set(reflect.MakeMap(v.Type()))
		for _, entry := range n.Children {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			if !d.decodeKey(entry, key, path) {
				continue
			}
			if v.MapIndex(key).IsValid() { // the key type's UnmarshalText can map two spellings to one key
				d.addProblem(entry, path, "the key %q repeats an earlier key", entry.Key)
			}
			d.decodeItem(entry, value, path+"["+entry.Key+"]")
			v.SetMapIndex(key, value)
		}
	}
}

func (d *Decoder) decodeKey(entry *Node, key reflect.Value, path string) bool {
	if target, ok := reflect.TypeAssert[encoding.TextUnmarshaler](key.Addr()); ok {
		return d.decodeText(&Node{Line: entry.Line, Text: entry.Key}, target, path)
	}
	key.SetString(entry.Key)
	return true
}

// isIntrinsic reports whether n calls a CloudFormation function. CloudFormation's keys start with a capital.
func isIntrinsic(n *Node) bool {
	if n.Kind != Mapping || len(n.Children) != 1 || strings.IndexFunc(n.Key, unicode.IsUpper) != 0 {
		return false
	}
	return n.Children[0].Key == "Ref" || strings.HasPrefix(n.Children[0].Key, "Fn::")
}

func (d *Decoder) expect(n *Node, kind Kind, path string) bool {
	if n.Kind != kind {
		d.addProblem(n, path, "expected %s, found %s", kind, n.Kind)
	}
	return n.Kind == kind
}

func (d *Decoder) decodeItem(n *Node, v reflect.Value, path string) {
	if n.Kind == Null {
		d.addProblem(n, path, "the value is missing; give one, in quotes if it is empty or the word null")
	}
	d.decode(n, v, path)
}

func (d *Decoder) decodeStruct(n *Node, v reflect.Value, path string) {
	if form, ok := formOf[Form](v.Type()); ok {
		defer func(outer Dialect) { d.dialect = outer }(d.dialect)
		d.formPath = path
		n, d.dialect = form.Rewrite(d, n)
		if n.Kind == Null || !d.expect(n, Mapping, path) {
			return
		}
	}
	keys := d.keysOf(v.Type())
	decoded, mentioned := map[string]*Node{}, map[string]*Node{}
	for _, entry := range n.Children {
		key, ok := keys[fold(entry.Key)]
		switch first := decoded[key.field]; {
		case !ok && len(d.problems) == maxProblems:
			d.dropped++ // the problem is only counted, so skip the search for the nearest key
		case !ok && entry.Omitted: // the key is not quoted, since it may be part of a secret
			d.addProblem(entry, path, "an unknown key has no value; write key: value, and quote a value that holds a comma")
		case !ok:
			d.addProblem(entry, path, "unknown key %q; the nearest known key is %q", entry.Key, keys.nearest(entry.Key))
		case key.field == ambiguous:
			d.addProblem(entry, path, "the key %q fits several fields of %s, whose names differ only in case or underscores", entry.Key, v.Type())
		case entry.Kind == Null, mentioned[key.field].overrides(entry):
		case first != nil:
			d.addProblem(entry, path, "the key %q repeats %q from line %d", entry.Key, first.Key, first.Line)
		default:
			decoded[key.field] = entry
			d.decode(entry, v.FieldByName(key.field), join(path, entry.Key))
		}
		mentioned[key.field] = cmp.Or(mentioned[key.field], entry)
	}
}

func (d *Decoder) decodeUnion(n *Node, v reflect.Value, path string) {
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
	for key, memberType := range d.dialect.Unions[v.Type()] {
		known = append(known, key)
		if entry := n.Get(key); entry != nil && set == 1 {
			member := reflect.New(memberType)
			d.decode(entry, member.Elem().FieldByName("Value"), join(path, entry.Key))
			v.Set(member)
			return
		}
	}
	slices.Sort(known)
	d.addProblem(n, path, "expected exactly one of the keys %q", known)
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
		if whole, ok := new(big.Int).SetString(n.Text, 10); ok {
			return whole
		}
		return value
	}
}

func join(path, key string) string {
	if path == "" || key == "" {
		return path + key
	}
	return path + "." + key
}
