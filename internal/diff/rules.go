// Package diff finds the field-level changes between two values of one type.
//
// Each value is first put in a canonical form, in which defaults are filled in, sets are sorted, and nil
// equals empty. [Compare] treats the wanted value as complete, so an unset field means its default. [Merge]
// treats an unset field as "leave alone". Neither function modifies its arguments.
//
// [Rules] lists every known field. Any other field must have come with a newer SDK, so its default is
// unknown. Such a field is compared when the wanted value sets it, and gives only a warning when just the
// live value sets it.
package diff

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Rules holds, for each struct type, the rule of each field by its Go name.
type Rules map[reflect.Type]map[string]Rule

// Add sets the rules of a struct type that this module defines. Fields that are not in special get the zero
// Rule, since no SDK upgrade can add a field to such a type.
func (r Rules) Add(t reflect.Type, special map[string]Rule) Rules {
	r[t] = map[string]Rule{}
	for f := range t.Fields() {
		r[t][f.Name] = special[f.Name]
	}
	return r
}

// Rule says how one field is compared. The zero Rule compares it exactly and keeps list order.
type Rule struct {
	// Name replaces the field's name in paths, which otherwise is its Go name in lowerCamelCase.
	Name string
	// Ignore leaves the field out.
	Ignore bool

	// Key makes the field part of the name that identifies its struct in a list, as in containers[web]. The
	// order of a list of structs with keys does not matter.
	Key bool
	// Inline gives the field its struct's path, as for the value of a name and value pair.
	Inline bool
	// Set makes order and repeats meaningless in a list of scalars.
	Set bool
	// Sensitive keeps every value in or below the field out of the changes.
	Sensitive bool

	// Default is the text of the value that an unset field stands for.
	Default string
	// Significant means that an empty struct differs from a nil pointer.
	Significant bool
	// Same reports whether two different texts spell one value.
	Same func(live, want string) bool
	// Text renders a value that reflection cannot see into.
	Text func(value any) string

	// Optional makes Merge treat zero as unset in a number that is not behind a pointer.
	Optional bool
	// Whole makes Merge replace the live struct with a wanted struct that is set, as it does for a list,
	// instead of merging field by field.
	Whole bool
	// Kept is for a field, inside a Whole struct or a list's item, whose value the server chooses. When the
	// field is unset, Merge keeps the live value.
	Kept bool
	// ServerMerges means that the server keeps the members that an update leaves out, so a
	// patch need not repeat them.
	ServerMerges bool
}

// field is a struct field with its rule.
type field struct {
	Rule
	index int
	known bool
}

// schema resolves rules to fields, once for each type. It is safe for concurrent use.
type schema struct {
	rules  Rules
	byType sync.Map // the []*field of each reflect.Type
}

// schemas holds the schema of each Rules, by the map's address. Rules must not change once they have been used.
var schemas sync.Map

func newSchema(rules Rules) *schema {
	key := reflect.ValueOf(rules).UnsafePointer()
	s, ok := schemas.Load(key)
	if !ok {
		s, _ = schemas.LoadOrStore(key, &schema{rules: rules})
	}
	return s.(*schema)
}

// fields returns the compared fields of a struct type, sorted by name.
func (s *schema) fields(t reflect.Type) []*field {
	if known, ok := s.byType.Load(t); ok {
		return known.([]*field)
	}
	var fields []*field
	for f := range t.Fields() {
		rule, known := s.rules[t][f.Name]
		if !f.IsExported() || rule.Ignore {
			continue
		}
		if !rule.Inline {
			rule.Name = cmp.Or(rule.Name, LowerCamel(f.Name))
		}
		fields = append(fields, &field{Rule: rule, index: f.Index[0], known: known})
	}
	slices.SortFunc(fields, func(a, b *field) int { return cmp.Compare(a.Name, b.Name) })
	s.byType.Store(t, fields)
	return fields
}

// keyed reports whether a list of t is a set of named items.
func (s *schema) keyed(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && slices.ContainsFunc(s.fields(t), func(f *field) bool { return f.Key })
}

// LowerCamel spells a Go name as APIs do: CPU is cpu, and IPCMode is ipcMode.
func LowerCamel(name string) string {
	capitals := len(name) - len(strings.TrimLeftFunc(name, unicode.IsUpper))
	if capitals > 1 && capitals < len(name) {
		capitals-- // the last one begins the next word
	}
	return strings.ToLower(name[:capitals]) + name[capitals:]
}
