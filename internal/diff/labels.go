package diff

import (
	"maps"
	"reflect"
	"slices"

	"github.com/ensure/ensure"
)

// Labels merges labels or tags, which other tools may also write: it sets the keys in set, deletes the keys
// in remove, and keeps the rest. It returns a new map and the changes under path.
func Labels(path string, live, set map[string]string, remove []string) (map[string]string, []ensure.Change) {
	merged := Overlay(live, set)
	for _, key := range remove {
		delete(merged, key)
	}
	changes := Texts(live, merged)
	for i := range changes {
		changes[i].Path = path + "[" + changes[i].Path + "]"
	}
	return merged, changes
}

// Texts returns the changes between two maps from a path to the text of its value.
func Texts(live, want map[string]string) []ensure.Change {
	var changes []ensure.Change
	for _, path := range slices.Sorted(maps.Keys(Overlay(live, want))) {
		before, existed := live[path]
		after, exists := want[path]
		change := ensure.Change{Path: path, Before: before, After: after}
		switch {
		case !existed:
			change.Action = ensure.Created
		case !exists:
			change.Action = ensure.Removed
		case before != after:
			change.Action = ensure.Updated
		default:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

// Overlay returns a new map with the entries of both. Where they disagree, over wins.
func Overlay(under, over map[string]string) map[string]string {
	both := make(map[string]string, len(under)+len(over))
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// List formats a list as a change shows it.
func List(items []string) string { return listText(reflect.ValueOf(items), false) }
