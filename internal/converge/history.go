package converge

import (
	"reflect"
	"slices"

	"github.com/ensure/ensure"
)

// History tells Plan and Settle what the call has written so far. It is empty throughout a dry run.
// Each method takes the names of steps, and with no name asks about any step.
type History struct {
	done     []Step   // accepted by the server, or proven since
	doubted  []Step   // whose outcome is still unclear
	sent     []string // all that were ever done or doubted
	outdated bool
}

// Wrote reports whether one of the steps is known to have taken effect.
func (h History) Wrote(names ...string) bool { return includes(namesOf(h.done), names) }

// Unclear reports whether one of the steps has failed in a way that may yet prove to have taken effect.
func (h History) Unclear(names ...string) bool { return includes(namesOf(h.doubted), names) }

// Sent reports whether one of the steps has succeeded or has had an Unclear outcome.
func (h History) Sent(names ...string) bool { return includes(h.sent, names) }

// Outdated tells Settle to read again: the call has written or paused since the last plan read the server.
func (h History) Outdated() bool { return h.outdated }

func includes(steps, names []string) bool {
	return slices.ContainsFunc(steps, func(step string) bool { return len(names) == 0 || slices.Contains(names, step) })
}

func namesOf(steps []Step) []string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = step.Name
	}
	return names
}

func named(steps []Step, name string) (found []Step) {
	for _, step := range steps {
		if step.Name == name {
			found = append(found, step)
		}
	}
	return found
}

func changesOf(steps []Step) (changes []ensure.Change) {
	for _, step := range steps {
		changes = append(changes, step.Changes...)
	}
	return changes
}

func without(steps []Step, name string) []Step {
	return slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.Name == name })
}

// countShared returns how many of the changes are among the earlier changes too, with the same values.
func countShared(changes, earlier []ensure.Change) (count int) {
	for _, change := range changes {
		if slices.ContainsFunc(earlier, func(c ensure.Change) bool { return reflect.DeepEqual(c, change) }) {
			count++
		}
	}
	return count
}
