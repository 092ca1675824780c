package converge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ensure/ensure"
)

// Child is one resource of a call that works on several. It has its own report and its own retry budget.
type Child struct {
	Call
	Planner
	// Func is for a child that is a public function of the library. It takes the place of Call and Planner.
	Func func(context.Context, *ensure.Options) (ensure.Report, error)

	// ID names the child for the After of its siblings. A child that is run again keeps its ID, and so its place in Parts.
	ID string
	// After names the siblings that must succeed first.
	After []string

	// Path turns a path of the child's report into a path of the parent's. Nil keeps the paths.
	Path func(string) string
	// Main means that creating or removing the child creates or removes the parent. Any other change updates the parent.
	Main bool
	// OnlyWaits keeps the child out of the report's Parts. Its warnings still count.
	OnlyWaits bool
	// Awaits is the ID of an earlier child whose rollout this child waits for. Such a child does not count
	// toward the parallelism, and a dry run skips it if the earlier child has a change.
	Awaits string
	// Recheck runs the child even if the dry run of Call.ChecksFirst found it unchanged, since a wait can alter its plan.
	Recheck bool
}

// Under returns a Child.Path that puts a prefix before each path.
func Under(prefix string) func(string) string {
	return func(path string) string { return prefix + "." + path }
}

func (c Child) changesInParent(changes []ensure.Change) []ensure.Change {
	changes = slices.Clone(changes)
	for i := 0; c.Path != nil && i < len(changes); i++ {
		changes[i].Path = c.Path(changes[i].Path)
	}
	return changes
}

// parts joins the reports of children into the report of their parent.
type parts struct {
	joined    ensure.Report
	positions map[string]int // in joined.Parts, by the child's ID

	warnings []string            // each text once, in order
	subjects map[string][]string // the Func children that gave each text
}

func (p *parts) include(child Child, part ensure.Report) {
	report := &p.joined
	switch {
	case child.Main && part.Changed() && part.Action != ensure.Updated:
		report.Action = part.Action
	case part.Changed() && !report.Changed():
		report.Action = ensure.Updated
	}
	report.Changes = append(report.Changes, child.changesInParent(part.Changes)...)
	if child.Func != nil {
		p.warn(part.ResourceName, part.Warnings)
	} else {
		p.warn("", part.Warnings)
	}

	switch earlier, again := p.positions[child.ID]; {
	case child.OnlyWaits:
	case again && !report.Parts[earlier].Changed():
		report.Parts[earlier] = part
	case !again || part.Changed():
		if p.positions == nil {
			p.positions = map[string]int{}
		}
		p.positions[child.ID], report.Parts = len(report.Parts), append(report.Parts, part)
	}
}

func (p *parts) warn(subject string, warnings []string) {
	if p.subjects == nil {
		p.subjects = map[string][]string{}
	}
	for _, warning := range warnings {
		subjects, seen := p.subjects[warning]
		if !seen {
			p.warnings = append(p.warnings, warning)
		}
		if subject != "" && !slices.Contains(subjects, subject) {
			subjects = append(subjects, subject)
		}
		p.subjects[warning] = subjects
	}
}

// report gives a warning that many children share only once, after the names of the first few.
func (p *parts) report() ensure.Report {
	const most = 5
	report := p.joined
	for _, warning := range p.warnings {
		switch subjects := p.subjects[warning]; {
		case len(subjects) > most:
			warning = fmt.Sprintf("%s and %d more: %s", strings.Join(subjects[:most], ", "), len(subjects)-most, warning)
		case len(subjects) > 0:
			warning = strings.Join(subjects, ", ") + ": " + warning
		}
		report.Warnings = append(report.Warnings, warning)
	}
	return report
}
