package diff

import (
	"reflect"
	"slices"

	"github.com/ensure/ensure"
)

// Update is the outcome of a Merge. Its values share memory with Merge's arguments.
type Update[T any] struct {
	// Changes turn the live value into Merged.
	Changes []ensure.Change
	// Merged is the wanted value, with all that it leaves unset taken from the live one.
	Merged T
	// Patch is what to send: the top-level fields of Merged that differ, and no others.
	Patch T
}

// Merge compares two structs where unset means "leave alone". A nil pointer, list or map and an empty
// string are unset, at any depth of structs. A list that is set replaces the live list, except that its
// items keep the live values of unset fields that are Kept or unknown.
//
// The changes are computed from the value that is sent, so the changes and the request cannot disagree.
func Merge[T any](rules Rules, live, want T) Update[T] {
	var update Update[T]
	s := newSchema(rules)
	liveValue, wantValue := reflect.ValueOf(live), reflect.ValueOf(want)
	merged, patch := reflect.ValueOf(&update.Merged).Elem(), reflect.ValueOf(&update.Patch).Elem()
	for _, f := range s.fields(liveValue.Type()) {
		current, wanted := liveValue.Field(f.index), wantValue.Field(f.index)
		filled := filler{schema: s}.fill(current, wanted, f)
		merged.Field(f.index).Set(filled)
		if changes := s.changes(current, filled, f); len(changes) > 0 {
			update.Changes = append(update.Changes, changes...)
			patch.Field(f.index).Set(filler{schema: s, forPatch: true}.fill(current, wanted, f))
		}
	}
	return update
}

// Replace is Merge for a wanted value that is complete, so that an unset field clears the live field.
// It also returns the live values of the top-level fields that differ, since the Patch cannot show a cleared field.
func Replace[T any](rules Rules, live, want T) (update Update[T], replaced T) {
	update.Merged = want
	s := newSchema(rules)
	liveValue, wantValue := reflect.ValueOf(live), reflect.ValueOf(want)
	for _, f := range s.fields(liveValue.Type()) {
		current, wanted := liveValue.Field(f.index), wantValue.Field(f.index)
		if reflect.DeepEqual(current.Interface(), wanted.Interface()) { // as most fields are, and far quicker to see
			continue
		}
		if changes := s.changes(current, wanted, f); len(changes) > 0 {
			update.Changes = append(update.Changes, changes...)
			reflect.ValueOf(&update.Patch).Elem().Field(f.index).Set(wanted)
			reflect.ValueOf(&replaced).Elem().Field(f.index).Set(current)
		}
	}
	return update, replaced
}

// Fill returns want with all that it leaves unset taken from base, as Merge does.
func Fill[T any](rules Rules, base, want T) T {
	return filler{schema: newSchema(rules)}.fillStruct(reflect.ValueOf(base), reflect.ValueOf(want), &field{}).Interface().(T)
}

// changes compares two values of the field f.
func (s *schema) changes(live, want reflect.Value, f *field) []ensure.Change {
	nodes := func(v reflect.Value) []node {
		if n, ok := s.build(v, f); ok {
			return []node{n}
		}
		return nil
	}
	var w walker
	w.join(place{}, nodes(live), nodes(want))
	return w.Changes
}

type filler struct {
	*schema
	forPatch bool
	whole    bool // inside a value that replaces the live value instead of being merged
}

// fill returns want with its unset parts taken from live, copying whatever it alters.
func (m filler) fill(live, want reflect.Value, f *field) reflect.Value {
	m.whole = m.whole && f.known && !f.Kept
	unset := isUnset(want, f)
	if unset && !m.whole {
		return live
	}
	m.whole = m.whole || f.Whole || want.Kind() == reflect.Slice
	switch {
	case unset:
		return want
	case want.Kind() == reflect.Pointer && want.Elem().Kind() == reflect.Struct && !live.IsNil():
		return m.fillStruct(live.Elem(), want.Elem(), f).Addr()
	case want.Kind() == reflect.Struct:
		return m.fillStruct(live, want, f)
	case want.Kind() == reflect.Slice && m.keyed(want.Type().Elem()):
		return m.fillItems(live, want, f)
	default:
		return want
	}
}

func isUnset(v reflect.Value, f *field) bool {
	// A known bool or number that is not behind a pointer is required, so its zero is meant.
	required := f.known && !f.Optional && isScalar(v.Type()) && v.Kind() != reflect.String
	return v.IsZero() && !required
}

func (m filler) fillStruct(live, want reflect.Value, f *field) reflect.Value {
	filled := reflect.New(want.Type()).Elem()
	filled.Set(want)
	for _, member := range m.fields(want.Type()) {
		wanted := want.Field(member.index)
		if m.forPatch && f.ServerMerges && wanted.IsZero() {
			continue
		}
		filled.Field(member.index).Set(m.fill(live.Field(member.index), wanted, member))
	}
	return filled
}

// fillItems fills each wanted item from the live item that has the same key.
func (m filler) fillItems(live, want reflect.Value, f *field) reflect.Value {
	name := func(item reflect.Value) string {
		n := m.item(item, f, "")
		return n.key()
	}
	unpaired := map[string][]reflect.Value{}
	for _, item := range live.Seq2() {
		unpaired[name(item)] = append(unpaired[name(item)], item)
	}

	filled := reflect.MakeSlice(want.Type(), want.Len(), want.Len())
	reflect.Copy(filled, want)
	paired := make([]bool, want.Len())
	// Where items share a key, the items that need no change are paired first.
	for _, onlyEqual := range []bool{true, false} {
		for i := range paired {
			if paired[i] {
				continue
			}
			item := want.Index(i)
			key := name(item)
			partner := slices.IndexFunc(unpaired[key], func(current reflect.Value) bool {
				return !onlyEqual || len(m.changes(current, filler{schema: m.schema, whole: true}.fillStruct(current, item, f), f)) == 0
			})
			if partner >= 0 {
				filled.Index(i).Set(m.fillStruct(unpaired[key][partner], item, f))
				unpaired[key] = slices.Delete(unpaired[key], partner, partner+1)
				paired[i] = true
			}
		}
	}
	return filled
}
