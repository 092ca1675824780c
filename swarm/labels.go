package swarm

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
	"github.com/ensure/ensure/internal/old/fault"
)

// labelEdit is a spec's Labels, RemoveLabels and ReplaceLabels.
type labelEdit struct {
	set     map[string]string
	remove  []string
	replace bool
}

func (e labelEdit) validate(faults *fault.List) { e.validateAs(faults, "Labels") }

func (e labelEdit) validateAs(faults *fault.List, field string) {
	for _, key := range slices.Sorted(maps.Keys(e.set)) {
		switch {
		case !utf8.ValidString(key) || !utf8.ValidString(e.set[key]):
			faults.Addf("%s[%q] is not valid UTF-8, so it would be stored altered", field, key)
		case slices.Contains(e.remove, key):
			faults.Addf("%q is in both %s and Remove%[2]s", key, field)
		}
	}
}

// apply returns the new labels, and the changes.
func (e labelEdit) apply(live map[string]string) (map[string]string, []ensure.Change) {
	remove := e.remove
	if e.replace {
		remove = slices.DeleteFunc(slices.Collect(maps.Keys(live)), func(key string) bool {
			_, wanted := e.set[key]
			return wanted
		})
	}
	return diff.Labels("labels", live, e.set, remove)
}
