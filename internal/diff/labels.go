package diff

import (
	"maps"
	"slices"

	"github.com/ensure/ensure"
)

// Labels merges labels or tags, which have other owners too: it sets those in set, deletes those
// named in remove, and keeps the rest. It returns a new map and the changes under path.
func Labels(path string, live, set map[string]string, remove []string) (map[string]string, []ensure.Change) {
	merged := make(map[string]string, len(live)+len(set))
	maps.Copy(merged, live)
	maps.Copy(merged, set)

	var changes []ensure.Change
	for _, key := range slices.Sorted(maps.Keys(merged)) {
		if slices.Contains(remove, key) {
			delete(merged, key)
		}
		before, existed := live[key]
		after, exists := merged[key]
		change := ensure.Change{Path: path + "[" + key + "]", Before: before, After: after}
		switch {
		case exists && !existed:
			change.Action = ensure.Created
		case existed && !exists:
			change.Action = ensure.Removed
		case before != after:
			change.Action = ensure.Updated
		default:
			continue
		}
		changes = append(changes, change)
	}
	return merged, changes
}
