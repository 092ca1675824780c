package composefile

import (
	"iter"
	"slices"
	"strings"

	"github.com/ensure/ensure/internal/datafile"
)

// With these tags, a later file removes a value, or replaces it whole.
const (
	resetTag    = "!reset"
	overrideTag = "!override"
)

// normalize gives one form to each of a service's keys that has several, so that files can be merged.
func (v *Value) normalize() {
	v.resolveEnvironment()
	for _, settings := range []*Value{v.Get("labels"), v.Get("deploy", "labels"), v.Get("sysctls")} {
		settings.toMapping("=")
	}
	v.Get("networks").toMapping("")
	v.Get("depends_on").toMapping("")
	for _, key := range []string{"dns", "dns_search", "dns_opt", "extra_hosts"} {
		v.Get(key).toList()
	}
}

// toMapping turns a list of "key=value" into a mapping, in which the last value of a key wins. An item
// without the separator becomes a null entry. With an empty separator, every item is a key.
func (v *Value) toMapping(separator string) {
	if !v.IsList() {
		return
	}
	items, positions := v.Items(), map[string]int{}
	v.kind, v.children = datafile.Mapping, nil
	for _, item := range items {
		if item.IsMapping() {
			item.Failf("expected a single value, found a mapping; put an item that has a colon and a space in quotes")
			continue
		}
		key, value, hasValue := item.Text(), "", false
		if separator != "" {
			key, value, hasValue = strings.Cut(key, separator)
		}
		if item.Key, item.text, item.bare = key, value, false; !hasValue {
			item.kind = datafile.Null
		}
		if i, again := positions[key]; again {
			v.children[i] = item
		} else {
			positions[key], v.children = len(v.children), append(v.children, item)
		}
	}
}

// toList turns a scalar into a list of one item, and a mapping into a sorted list of "key=value".
func (v *Value) toList() {
	switch {
	case v.is(datafile.Scalar):
		item := *v
		v.kind, v.children = datafile.List, []*Value{&item}
	case v.IsMapping() && v.Key == "extra_hosts":
		var items []*Value
		for _, entry := range v.Entries() {
			for _, text := range entry.Texts() {
				items = append(items, &Value{kind: datafile.Scalar, text: entry.Key + "=" + text, file: entry.file, line: entry.line, path: entry.path})
			}
		}
		slices.SortStableFunc(items, func(a, b *Value) int { return strings.Compare(a.text, b.text) })
		v.kind, v.children = datafile.List, items
	}
}

// put sets an entry of a mapping.
func (v *Value) put(key string, entry *Value) {
	entry.Key = key
	if i := slices.IndexFunc(v.children, func(child *Value) bool { return child.Key == key }); i >= 0 {
		v.children[i] = entry
	} else {
		v.children = append(v.children, entry)
	}
}

// merge lays a later file's value over an earlier file's, and may modify both. Mappings are merged
// key by key. Lists are joined; Latest then drops the items that have been replaced.
func merge(base, over *Value, path []string) *Value {
	switch {
	case over == nil:
		return base
	case base == nil, over.tag != "", replacesWhole(base, over, path):
		return over
	case over.IsNull():
		return base
	case base.kind != over.kind, base.is(datafile.Scalar):
		return over
	case base.IsList():
		top := 0
		for _, item := range base.children {
			top = max(top, item.layer+1)
		}
		for _, item := range over.children {
			item.layer += top
		}
		base.children = append(base.children, over.children...)
		return base
	}
	positions := make(map[string]int, len(base.children))
	for i, entry := range base.children {
		positions[entry.Key] = i
	}
	for _, entry := range over.children {
		if i, ok := positions[entry.Key]; ok {
			base.children[i] = merge(base.children[i], entry, append(path, entry.Key))
		} else {
			base.children = append(base.children, entry)
		}
	}
	return base
}

// replacesWhole lists the values that the docker command does not merge.
func replacesWhole(base, over *Value, path []string) bool {
	switch {
	case len(path) < 2:
		return false
	case path[0] != "services": // a network, a volume, a secret or a config
		return true
	case len(path) == 2:
		return false
	}
	switch key := path[2]; key {
	case "command", "entrypoint":
		return !over.IsNull()
	case "env_file", "environment", "labels", "sysctls", "ulimits":
		return len(path) > 3
	case "logging":
		from, to := base.child("driver"), over.child("driver")
		return len(path) == 3 && !from.IsNull() && !to.IsNull() && from.text != to.text
	default:
		last := path[len(path)-1]
		return over.IsList() && (key == "healthcheck" && last == "test" || key == "networks" && last == "aliases")
	}
}

// Latest converts the items of a list, and yields each result with its item. An item can stand for several results,
// as a range of ports does. A result replaces the results of earlier files that have one of its keys.
func Latest[T any](list *Value, convert func(item *Value) []T, keys func(T) []string) iter.Seq2[*Value, T] {
	var items []*Value
	var results []T
	highest := map[string]int{}
	for _, item := range list.Items() {
		for _, result := range convert(item) {
			items, results = append(items, item), append(results, result)
			for _, key := range keys(result) {
				highest[key] = item.layer
			}
		}
	}
	return func(yield func(*Value, T) bool) {
		for i, result := range results {
			replaced := slices.ContainsFunc(keys(result), func(key string) bool { return highest[key] > items[i].layer })
			if !replaced && !yield(items[i], result) {
				return
			}
		}
	}
}
