package dockerapi

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// patch returns the stored JSON with the differences between before and after applied. Members that the
// two agree on, or that their type lacks, stay exactly as they are stored.
func patch[Spec any](stored json.RawMessage, before, after Spec) (json.RawMessage, error) {
	was, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	is, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return patchValue("", stored, was, is), nil
}

// patchValue patches the member of that name. Nil stands for a member that is absent.
func patchValue(name string, stored, before, after json.RawMessage) json.RawMessage {
	switch {
	case bytes.Equal(before, after):
		return stored
	case bytes.HasPrefix(stored, []byte("{")):
		return patchObject(stored, before, after)
	case bytes.HasPrefix(stored, []byte("[")) && itemKeys[name] != nil:
		return patchList(itemKeys[name], stored, before, after)
	default:
		return after
	}
}

type object = map[string]json.RawMessage

func patchObject(stored, before, after json.RawMessage) json.RawMessage {
	members, was, is := decode[object](stored), decode[object](before), decode[object](after)
	known := object{}
	maps.Copy(known, was)
	maps.Copy(known, is)
	for name := range known {
		if members[name] = patchValue(name, members[name], was[name], is[name]); members[name] == nil {
			delete(members, name)
		}
	}
	if len(members) == 0 {
		return after
	}
	return encode(members)
}

// itemKeys holds, for each list of objects in a spec, the paths of the members that identify an item.
var itemKeys = map[string][]string{
	"Configs":          {"File.Name"},
	"ExternalCAs":      {"URL"},
	"GenericResources": {"DiscreteResourceSpec.Kind"},
	"Mounts":           {"Type", "Target"},
	"Networks":         {"Target"},
	"Platforms":        {"OS", "Architecture"},
	"Ports":            {"TargetPort", "Protocol"},
	"Preferences":      {"Spread.SpreadDescriptor"},
	"Secrets":          {"File.Name"},
	"Ulimits":          {"Name"},
}

type list = []json.RawMessage

// patchList patches each item of after onto the stored item with its key. A stored item that before
// has no counterpart for is of a kind that the caller does not manage, and stays.
func patchList(paths []string, stored, before, after json.RawMessage) json.RawMessage {
	type pair struct{ stored, before json.RawMessage }
	unpaired := map[string][]pair{}
	storedItems, beforeItems, afterItems := byKey(paths, decode[list](stored)), byKey(paths, decode[list](before)), byKey(paths, decode[list](after))
	unmanaged := slices.DeleteFunc(decode[list](stored), func(item json.RawMessage) bool { return beforeItems[keyOf(paths, item)] != nil })
	for _, key := range slices.Sorted(maps.Keys(beforeItems)) {
		items := beforeItems[key]
		count := min(len(items), len(storedItems[key]))
		for i := range count {
			unpaired[key] = append(unpaired[key], pair{storedItems[key][i], items[i]})
		}
		// Several stored items can be read as one, as two counts of a generic resource are.
		if bytes.Equal(encode(items), encode(afterItems[key])) {
			unmanaged = append(unmanaged, storedItems[key][count:]...)
		}
	}

	items := decode[list](after)
	paired := make([]bool, len(items))
	// Where items share a key, as two published ports for one target do, the unchanged ones pair off first.
	for _, onlyEqual := range []bool{true, false} {
		for i, item := range items {
			key := keyOf(paths, item)
			j := slices.IndexFunc(unpaired[key], func(p pair) bool { return !onlyEqual || bytes.Equal(p.before, item) })
			if j >= 0 && !paired[i] {
				items[i], paired[i] = patchValue("", unpaired[key][j].stored, unpaired[key][j].before, item), true
				unpaired[key] = slices.Delete(unpaired[key], j, j+1)
			}
		}
	}
	if items = append(items, unmanaged...); len(items) == 0 {
		return after
	}
	return encode(items)
}

func byKey(paths []string, items list) map[string]list {
	groups := map[string]list{}
	for _, item := range items {
		key := keyOf(paths, item)
		groups[key] = append(groups[key], item)
	}
	return groups
}

func keyOf(paths []string, item json.RawMessage) string {
	var values []any
	for _, path := range paths {
		member := item
		for name := range strings.SplitSeq(path, ".") {
			member = decode[object](member)[name]
		}
		values = append(values, decode[any](member)) // a string can be escaped in several ways
	}
	return string(encode(values))
}

// decode gives the zero value for JSON that is absent, null or of another kind.
func decode[T any](text json.RawMessage) (value T) {
	_ = json.Unmarshal(text, &value)
	return value
}

func encode[T object | list | []any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // its parts came from valid JSON
	return text
}
