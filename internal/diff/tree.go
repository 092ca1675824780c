package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// node is a value in canonical form: a leaf with its text, or a branch with its children.
type node struct {
	label    string
	field    *field // for an item, the field of its list or map
	text     string
	children []node // sorted by label

	leaf     bool
	item     bool // an element of a list or map
	explicit bool // a leaf that was set, and not just defaulted
	blank    bool // means the same as no value at all
}

// build returns the canonical form of v, and false if v is unset and has no default.
func (s *schema) build(v reflect.Value, f *field) (node, bool) {
	optional := false
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		if v.IsNil() {
			return unset(f)
		}
		if f.Text != nil {
			return leaf(f, f.Text(v.Interface()))
		}
		v, optional = v.Elem(), true
	}

	switch v.Kind() {
	case reflect.Struct:
		return branch(f, s.members(v)), true
	case reflect.Map:
		return branch(f, s.entries(v, f)), !v.IsNil()
	case reflect.Slice:
		switch {
		case !isScalar(v.Type().Elem()):
			return branch(f, s.items(v, f)), !v.IsNil()
		case v.Len() > 0:
			return leaf(f, listText(v, f.Set))
		case !f.known && !v.IsNil():
			return node{label: f.Name, field: f, leaf: true, text: "[]", blank: true}, true
		default:
			return unset(f)
		}
	case reflect.String:
		return leaf(f, v.String())
	default:
		n, _ := leaf(f, scalarText(v))
		if v.IsZero() {
			// Zero is a value of its own only behind a pointer, in a field that we know.
			n.explicit = optional
			n.blank = n.blank || !optional || !f.known
		}
		return n, n.explicit || f.known
	}
}

func unset(f *field) (node, bool) {
	return node{label: f.Name, field: f, leaf: true, text: f.Default, blank: true}, f.Default != "" || f.Inline
}

func leaf(f *field, text string) (node, bool) {
	if text == "" {
		return unset(f)
	}
	return node{label: f.Name, field: f, leaf: true, text: text, explicit: true, blank: text == f.Default}, true
}

func branch(f *field, children []node) node {
	blank := !f.Significant && !slices.ContainsFunc(children, func(n node) bool { return !n.blank })
	return node{label: f.Name, field: f, children: children, blank: blank}
}

func (s *schema) members(v reflect.Value) []node {
	fields := s.fields(v.Type())
	members := make([]node, 0, len(fields))
	for _, f := range fields {
		if n, ok := s.build(v.Field(f.index), f); ok {
			members = append(members, n)
		}
	}
	return members
}

func (s *schema) entries(v reflect.Value, f *field) []node {
	entries := make([]node, 0, v.Len())
	for key, value := range v.Seq2() {
		entries = append(entries, s.item(value, f, scalarText(key)))
	}
	slices.SortFunc(entries, byLabel)
	return entries
}

func (s *schema) items(v reflect.Value, f *field) []node {
	keyed := s.keyed(v.Type().Elem())
	items := make([]node, v.Len())
	for i := range items {
		items[i] = s.item(v.Index(i), f, "")
		if keyed {
			items[i].label = items[i].key()
		} else {
			items[i].label = strconv.Itoa(i)
		}
	}
	slices.SortFunc(items, byLabel)
	return items
}

// item builds an element of a list or map. An element is never blank, even if it is empty.
func (s *schema) item(v reflect.Value, f *field, label string) node {
	n, _ := s.build(v, f)
	n.label, n.item, n.explicit, n.blank = label, true, true, false
	return n
}

func byLabel(a, b node) int { return cmp.Compare(a.label, b.label) }

// key joins the texts of the key fields.
func (n *node) key() string {
	key := ""
	for _, child := range n.children {
		if !child.field.Key {
			continue
		}
		if key != "" {
			key += "/"
		}
		key += child.text
	}
	return key
}

// summary lists an item's fields that are safe to show, to tell it from other items with the same key.
func (n *node) summary() string {
	var parts []string
	for _, child := range n.children {
		if child.leaf && !child.blank && !child.field.Key && !child.field.Sensitive {
			parts = append(parts, strings.TrimPrefix(child.label+"="+child.text, "="))
		}
	}
	return strings.Join(parts, " ")
}

func isScalar(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Map, reflect.Slice, reflect.Pointer, reflect.Interface:
		return false
	default:
		return true
	}
}

func scalarText(v reflect.Value) string {
	if v.Kind() == reflect.String {
		return v.String()
	}
	return fmt.Sprint(v)
}

func listText(v reflect.Value, set bool) string {
	texts := make([]string, v.Len())
	for i := range texts {
		texts[i] = scalarText(v.Index(i))
		if v.Index(i).Kind() == reflect.String {
			texts[i] = jsonString(texts[i])
		}
	}
	if set {
		slices.Sort(texts)
		texts = slices.Compact(texts)
	}
	return "[" + strings.Join(texts, ", ") + "]"
}

// jsonString quotes text for JSON, leaving the && and > of shell commands readable.
func jsonString(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}
