package batch

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

// Outcome is how one call ended: it succeeded, failed with Err, or was Skipped.
type Outcome struct {
	// Name is the call's name.
	Name string `json:"name"`

	// Report says what the call did. If the call failed, it holds the writes that were made before the failure.
	Report ensure.Report `json:"report,omitzero"`

	// Result is what the call's function returned, such as an ecs.DeployResult. It is nil if the call was not
	// started. It is left out of JSON.
	Result ensure.Result `json:"-"`

	// Err is the call's error. JSON holds only its text, as "error".
	Err error `json:"-"`

	// Skipped says why the call was not started.
	Skipped string `json:"skipped,omitempty"`
}

// warn leaves the warnings of the function's own result as they are.
func (o *Outcome) warn(warning string) {
	o.Report.Warnings = append(slices.Clip(o.Report.Warnings), warning)
}

// outcomeJSON has none of Outcome's methods.
type outcomeJSON struct {
	plainOutcome
	Error string `json:"error,omitempty"`
}

type plainOutcome Outcome

// MarshalJSON adds the text of Err.
func (o Outcome) MarshalJSON() ([]byte, error) {
	encoded := outcomeJSON{plainOutcome: plainOutcome(o)}
	if o.Err != nil {
		encoded.Error = o.Err.Error()
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON restores Err as an error that has only its text.
func (o *Outcome) UnmarshalJSON(data []byte) error {
	var decoded outcomeJSON
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	if *o = Outcome(decoded.plainOutcome); decoded.Error != "" {
		o.Err = errors.New(decoded.Error)
	}
	return nil
}

// Summary says what a run did, or in a dry run would do. Its text, Markdown and JSON hold no secret.
type Summary struct {
	// DryRun means that this is a plan, and nothing was written.
	DryRun bool `json:"dryRun,omitempty"`

	// Outcomes has an outcome for each call, in the order of the calls.
	Outcomes []Outcome `json:"outcomes"`

	// Fingerprint identifies the plan, for [Options.Reviewed]. A dry run has it if [Options.ReviewKey] is set
	// and no call failed. An apply has the fingerprint that it confirmed.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Changed reports whether any call changed anything, or in a dry run would.
func (s Summary) Changed() bool {
	return slices.ContainsFunc(s.Outcomes, func(o Outcome) bool { return o.Report.Changed() })
}

// Diff renders the summary for people: each call as [ensure.Report.Diff] does, then a line of totals. A failed
// call is marked x, and a skipped call is marked ?. The layout may be refined; programs should read the fields.
func (s Summary) Diff() string {
	var text strings.Builder
	for _, outcome := range s.Outcomes {
		text.WriteString(outcome.diff())
	}
	text.WriteString(s.totals() + "\n")
	if s.Fingerprint != "" {
		text.WriteString("Fingerprint: " + errs.Printable(s.Fingerprint) + "\n")
	}
	return text.String()
}

func (o Outcome) diff() string {
	var text string
	if report := o.Report; o.Skipped == "" && (o.Err == nil || report.Changed() || len(report.Warnings) > 0) {
		if report.DryRun = false; report.Resource == "" { // the totals say that it is a plan
			report.Resource = o.Name
		} else if report.Resource != o.Name {
			report.Resource = o.Name + ": " + report.Resource
		}
		text = report.Diff()
	}
	switch {
	case o.Err != nil:
		text += errs.Printable("x "+o.Name+" failed: "+strings.TrimPrefix(o.Err.Error(), o.Name+": ")) + "\n"
	case o.Skipped != "":
		text += errs.Printable("? "+o.Name+" was skipped: "+o.Skipped) + "\n"
	}
	return text
}

// status is one word for the outcome.
func (o Outcome) status() string {
	switch {
	case o.Err != nil:
		return "failed"
	case o.Skipped != "":
		return "skipped"
	case o.Report.Action == ensure.Created, o.Report.Action == ensure.Removed:
		return string(o.Report.Action)
	case o.Report.Changed(): // also by an action of the user's own, such as "restarted"
		return string(ensure.Updated)
	default:
		return string(ensure.Unchanged)
	}
}

func (s Summary) totals() string {
	counts := map[string]int{}
	for _, outcome := range s.Outcomes {
		counts[outcome.status()]++
	}
	title, planned := "Applied", map[string]string{}
	if s.DryRun {
		title, planned = "Plan", map[string]string{"created": "to create", "updated": "to update", "removed": "to remove"}
	} else if counts["failed"]+counts["skipped"] > 0 {
		title = "Not finished"
	}
	var parts []string
	for _, status := range []string{"created", "updated", "removed", "unchanged", "failed", "skipped"} {
		if counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", cmp.Or(planned[status], status)))
		}
	}
	return title + ": " + cmp.Or(strings.Join(parts, ", "), "no calls") + "."
}
