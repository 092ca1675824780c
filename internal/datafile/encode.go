package datafile

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"io/fs"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/errs"
)

// Write returns YAML that ReadWith reads back as the value. It leaves out the fields that are unset.
func Write[T any](value T, syntax Syntax) ([]byte, error) {
	var e encoder
	root := e.encode(reflect.ValueOf(&value).Elem(), "", 0)
	if err := e.problems.Err(); err != nil {
		return nil, err
	}
	if syntax.Variables != nil {
		escapeAll(root)
	}
	var text bytes.Buffer
	out := yaml.NewEncoder(&text)
	out.SetIndent(2)
	if err := out.Encode(root); err != nil {
		return nil, errs.Invalid("", "%w", err)
	}
	// The reader has limits and refusals of its own, which would otherwise show only when the file is needed.
	if _, err := ReadWith[T](text.Bytes(), syntax); err != nil {
		var problems errs.Problems
		problems.Add("", "the value would not read back")
		problems.Include("", err)
		return nil, problems.Err()
	}
	return text.Bytes(), nil
}

func escapeAll(node *yaml.Node) {
	node.Value = strings.ReplaceAll(node.Value, "${", "$${")
	for _, child := range node.Content {
		escapeAll(child)
	}
}

type encoder struct {
	problems   errs.Problems
	switches   map[reflect.Type]string // of the SwitchForm whose struct is being written
	inDocument bool
}

// document is the free-form data of the AWS SDK.
type document interface{ MarshalSmithyDocument() ([]byte, error) }

func bare(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func (e *encoder) refuse(path, format string, args ...any) *yaml.Node {
	e.problems.Add(path, format, args...)
	return bare("null")
}

func (e *encoder) encode(v reflect.Value, path string, depth int) *yaml.Node {
	switch kind := v.Kind(); {
	case len(e.problems) >= maxProblems:
		return bare("null")
	case depth > maxDepth:
		return e.refuse(path, "values are nested deeper than the limit of %d", maxDepth)
	case isScalar(v.Type()):
		return e.scalar(v, path)
	case kind != reflect.Struct && kind != reflect.Array && v.IsZero():
		return bare("null")
	case kind == reflect.Pointer:
		return e.encode(v.Elem(), path, depth)
	case kind == reflect.Struct:
		return e.fields(v, path, depth)
	case kind == reflect.Slice:
		return e.items(v, path, depth)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return e.entries(v, path, depth)
	case kind == reflect.Interface && e.inDocument:
		return e.encode(v.Elem(), path, depth)
	case kind == reflect.Interface:
		return e.member(v, path, depth)
	default:
		return e.refuse(path, "a %s cannot be written to a file", v.Type())
	}
}

func (e *encoder) fields(v reflect.Value, path string, depth int) *yaml.Node {
	if form, ok := formOf[SwitchForm](v.Type()); ok {
		defer func(outer map[reflect.Type]string) { e.switches = outer }(e.switches)
		e.switches = form.Switches()
	}
	mapping, firstKey := &yaml.Node{Kind: yaml.MappingNode}, ""
	for field, value := range v.Fields() {
		if !hasKey(field) {
			continue
		}
		key := spelling(field.Name)
		if firstKey == "" {
			firstKey = key
		}
		secret, isSecret := reflect.TypeAssert[ensure.Secret](value)
		if unset := value.IsZero() || isSecret && secret.Reveal() == ""; !unset || e.switches[v.Type()] == field.Name {
			position := len(mapping.Content)
			if field.Name == "Name" && depth > 1 { // an SDK sorts its fields, but a reader looks for an item's name first
				position = 0
			}
			mapping.Content = slices.Insert(mapping.Content, position, text(key), e.encode(value, join(path, key), depth+1))
		}
	}
	if depth == 0 && len(mapping.Content) == 0 && firstKey != "" { // the reader refuses a file that has no key
		mapping.Content = []*yaml.Node{text(firstKey), bare("null")}
	}
	return mapping
}

// items puts a short list of single values on one line.
func (e *encoder) items(v reflect.Value, path string, depth int) *yaml.Node {
	const maxLine = 60
	list, width := &yaml.Node{Kind: yaml.SequenceNode}, 0
	for i := range v.Len() {
		item := e.encode(v.Index(i), path+"["+strconv.Itoa(i)+"]", depth+1)
		if list.Content, width = append(list.Content, item), width+len(item.Value)+2; item.Kind != yaml.ScalarNode || item.Style == yaml.LiteralStyle {
			width += maxLine
		}
	}
	if width < maxLine && depth > 0 {
		list.Style = yaml.FlowStyle
	}
	return list
}

func (e *encoder) entries(v reflect.Value, path string, depth int) *yaml.Node {
	mapping, keys := &yaml.Node{Kind: yaml.MappingNode}, v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		at := path + "[" + key.String() + "]"
		name := e.scalar(key, at)
		if name.Style == yaml.LiteralStyle {
			name.Style = yaml.DoubleQuotedStyle
		}
		mapping.Content = append(mapping.Content, name, e.encode(v.MapIndex(key), at, depth+1))
	}
	return mapping
}

// member writes the two kinds of interface that the AWS SDK has. A union's member is a struct such as
// SharingStrategyMemberNvidiaMps, with one field Value.
func (e *encoder) member(v reflect.Value, path string, depth int) *yaml.Node {
	if data, ok := reflect.TypeAssert[document](v.Elem()); ok {
		return e.document(data, path, depth)
	}
	if held := reflect.Indirect(v.Elem()); held.Kind() == reflect.Struct && held.FieldByName("Value").IsValid() {
		if name, isMember := strings.CutPrefix(held.Type().Name(), v.Type().Name()+"Member"); isMember {
			key := diff.LowerCamel(name)
			return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text(key), e.encode(held.FieldByName("Value"), join(path, key), depth+1)}}
		}
	}
	return e.refuse(path, "a %s cannot be written to a file", v.Type())
}

// document writes free-form data in the same style as the rest of the file.
func (e *encoder) document(data document, path string, depth int) *yaml.Node {
	var value any
	encoded, err := data.MarshalSmithyDocument()
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber() // a float would round a long ID
	if err != nil || decoder.Decode(&value) != nil {
		return e.refuse(path, "the document cannot be encoded as JSON")
	}
	e.inDocument = true
	defer func() { e.inDocument = false }()
	return e.encode(reflect.ValueOf(&value).Elem(), path, depth)
}

var zeroUnits = regexp.MustCompile(`(h)0m0s$|(m)0s$`)

func (e *encoder) scalar(v reflect.Value, path string) *yaml.Node {
	addressable := reflect.New(v.Type())
	addressable.Elem().Set(v)
	switch value := addressable.Interface().(type) {
	case *ensure.Secret:
		if value.Reveal() != "" {
			return e.refuse(path, "a secret is never written to a file; unset it first")
		}
		return text("")
	case *time.Duration:
		return bare(zeroUnits.ReplaceAllString(value.String(), "$1$2"))
	case *fs.FileMode:
		return bare(fmt.Sprintf("0%03o", uint32(*value)))
	case encoding.TextUnmarshaler:
		marshaler, ok := value.(encoding.TextMarshaler)
		if !ok {
			return e.refuse(path, "a %s has UnmarshalText and no MarshalText", v.Type())
		}
		encoded, err := marshaler.MarshalText()
		if err != nil {
			return e.refuse(path, "%v", err)
		}
		return e.checkedText(string(encoded), path)
	}
	switch {
	case e.inDocument && v.Type() == reflect.TypeFor[json.Number]():
		return bare(v.String())
	case v.Kind() == reflect.String:
		return e.checkedText(v.String(), path)
	case v.Kind() == reflect.Slice:
		return e.checkedText(string(v.Bytes()), path)
	case v.CanFloat():
		return bare(strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()))
	case v.CanInt():
		return bare(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return bare(strconv.FormatUint(v.Uint(), 10))
	default:
		return bare(strconv.FormatBool(v.Bool()))
	}
}

func (e *encoder) checkedText(value, path string) *yaml.Node {
	if !utf8.ValidString(value) {
		return e.refuse(path, "is not UTF-8 text, so a file cannot hold it")
	}
	return text(value)
}

var (
	// plainText needs no quotes in any place, and no version of YAML takes it for anything but text, except for keywords.
	plainText = regexp.MustCompile(`^(-{0,2}[A-Za-z_/]|\.{1,2}/)([\w./@=+*$!<>():; -]*[\w./@=+*$)-])?$`)
	keyword   = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$|: `)
	// blockText can be written as an indented block, and read back exactly.
	blockText = regexp.MustCompile(`^[!-~][ -~]*\n([ -~]*\n)*[ -~]*$`)
)

func text(value string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	switch {
	case plainText.MatchString(value) && !keyword.MatchString(value):
	case blockText.MatchString(value) && !strings.HasSuffix(value, "\n\n"):
		node.Style = yaml.LiteralStyle
	default:
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
