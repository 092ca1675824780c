package ensure

// Action is what a call did, or in a dry run would do, to a resource or to one of its fields.
type Action string

// The actions.
const (
	Unchanged Action = "unchanged"
	Created   Action = "created"
	Updated   Action = "updated"
	Removed   Action = "removed"
)

// Change is the difference in one field.
type Change struct {
	_ [0]func()

	// Path names the field, as in "containers[web].image". Items that have names are
	// selected by name, others by position.
	Path string `json:"path"`

	// Action is Created for a field that was added, Updated for one that was changed,
	// and Removed for one that was removed.
	Action Action `json:"action"`

	// Before and After are the values as plain text; a list is written as JSON. Both are
	// empty when the field is sensitive, or is an item that its path fully describes.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	// Sensitive means that the values are withheld.
	Sensitive bool `json:"sensitive,omitempty"`
}

// Report says what a call did. Every result embeds one. Beside an error, it holds the writes
// that were made before the failure.
type Report struct {
	// Resource names the subject for people, as in "ecs task definition web".
	Resource string `json:"resource"`

	// Action is the overall outcome.
	Action Action `json:"action"`

	// DryRun means that this is a plan, and nothing was written.
	DryRun bool `json:"dryRun,omitempty"`

	// Changes holds all that the call changed.
	Changes []Change `json:"changes,omitempty"`

	// Warnings holds what the caller should know but did not stop the call.
	Warnings []string `json:"warnings,omitempty"`
}

// Changed reports whether the call changed anything, or in a dry run would.
func (r Report) Changed() bool {
	return r.Action != Unchanged && r.Action != ""
}

// Result is any of the results that embed a [Report], for code that handles several kinds alike.
// A wait of package waitfor changes nothing, so its result is not one.
type Result interface {
	Changed() bool
	Diff() string

	report() Report
}

// ReportOf returns the report that a result embeds. For nil, or a nil pointer to a result, it returns
// the zero value.
func ReportOf(result Result) Report {
	if result == nil {
		return Report{}
	}
	// The method is always Report's own, so it can panic only on a nil on the way there. That includes
	// a nil pointer or Result that a caller's own type embeds, which a test of result alone would miss.
	defer func() { _ = recover() }()
	return result.report()
}

func (r Report) report() Report { return r }
