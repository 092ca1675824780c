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

	// Path names the field, as in "containers[web].image". An item of a list is selected
	// by its name if it has a name, and otherwise by its position.
	Path string `json:"path"`

	// Action is Created if the field was added, Updated if it was changed, and Removed if it was removed.
	Action Action `json:"action"`

	// Before and After are the values as plain text; a list is written as JSON. Both are
	// empty when the field is sensitive, or when a whole item is added or removed and Path names the item.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`

	// Sensitive means that the values are withheld.
	Sensitive bool `json:"sensitive,omitempty"`
}

// Report says what a call did. Every result embeds one. If the call fails, the report holds
// the writes that were made before the failure.
type Report struct {
	// Resource names the call's subject for people, as in "ecs task definition web".
	Resource string `json:"resource"`

	// ResourceKind and ResourceName name the subject for programs, as in "ecs task definition" and "web".
	ResourceKind string `json:"resourceKind,omitempty"`
	ResourceName string `json:"resourceName,omitempty"`

	// Action is the overall outcome.
	Action Action `json:"action"`

	// DryRun means that this is a plan, and nothing was written.
	DryRun bool `json:"dryRun,omitempty"`

	// Changes holds all that the call changed.
	Changes []Change `json:"changes,omitempty"`

	// Warnings holds what the caller should know, although it did not stop the call.
	Warnings []string `json:"warnings,omitempty"`

	// Parts holds a report for each stage of a call that works on several resources, such as the task
	// definition and the service of a deployment. Changes and Warnings include the changes and warnings of the parts.
	Parts []Report `json:"parts,omitempty"`
}

// Changed reports whether the call changed anything, or in a dry run would.
func (r Report) Changed() bool {
	return r.Action != Unchanged && r.Action != ""
}

// Result is any of the results that embed a [Report], for code that handles several kinds alike.
// Your own types become a Result by embedding a Report. The result of package waitfor has no report.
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
