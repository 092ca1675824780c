package ensure_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
)

func TestDiffLines(t *testing.T) {
	for want, change := range map[string]ensure.Change{
		`~ count: 1 -> 2`:             {Path: "count", Action: ensure.Updated, Before: "1", After: "2"},
		`~ user: "" -> "root"`:        {Path: "user", Action: ensure.Updated, After: "root"},
		`~ user: "1 " -> 1`:           {Path: "user", Action: ensure.Updated, Before: "1 ", After: "1"},
		`~ user: "\"a\"" -> "a"`:      {Path: "user", Action: ensure.Updated, Before: `"a"`, After: "a"},
		`+ command: ["a", "b"]`:       {Path: "command", Action: ensure.Created, After: `["a", "b"]`},
		`- user: "root"`:              {Path: "user", Action: ensure.Removed, Before: "root"},
		`~ key: (sensitive)`:          {Path: "key", Action: ensure.Updated, After: "leak", Sensitive: true},
		`+ tags[é\n]: "\x1b[2J日本"`:    {Path: "tags[é\n]", Action: ensure.Created, After: "\x1b[2J日本"},
		`+ list: [1,\n2]`:             {Path: "list", Action: ensure.Created, After: "[1,\n2]"},
		`+ name: "gnp.exe\u202eevil"`: {Path: "name", Action: ensure.Created, After: "gnp.exe\u202eevil"},
	} {
		report := ensure.Report{Resource: "thing", Action: ensure.Updated, Changes: []ensure.Change{change}}
		assert.Equal(t, "~ thing\n    "+want+"\n", report.Diff())
	}
}

func TestDiffEscapesResourceAndWarnings(t *testing.T) {
	report := ensure.Report{Resource: "a\rb", Action: ensure.Unchanged, Warnings: []string{"it's\nodd"}}
	assert.Equal(t, "= a\\rb\n    ! it's\\nodd\n", report.Diff())
}

func TestChanged(t *testing.T) {
	for action, want := range map[ensure.Action]bool{
		"": false, ensure.Unchanged: false, ensure.Created: true, ensure.Updated: true, ensure.Removed: true,
	} {
		assert.Equal(t, want, ensure.Report{Action: action}.Changed(), action)
	}
}

func TestReportOfNil(t *testing.T) {
	type result struct{ ensure.Report }
	type byPointer struct{ *result }
	type byInterface struct{ ensure.Result }
	for _, empty := range []ensure.Result{
		nil, (*ensure.Report)(nil), (*result)(nil), byPointer{}, &byPointer{}, byInterface{}, byInterface{(*result)(nil)},
	} {
		assert.Zero(t, ensure.ReportOf(empty), "%T", empty)
	}

	report := ensure.Report{Resource: "thing"}
	for _, full := range []ensure.Result{&report, &result{report}, byPointer{&result{report}}, byInterface{report}} {
		assert.Equal(t, report, ensure.ReportOf(full), "%T", full)
	}
}

// Results get stored, so their JSON is a format.
func TestReportJSON(t *testing.T) {
	const stored = `{"resource":"thing","action":"updated","dryRun":true,"warnings":["careful"],"changes":[
		{"path":"a","action":"updated","before":"1","after":"2"},{"path":"b","action":"created","sensitive":true}]}`
	report := ensure.Report{
		Resource: "thing", Action: ensure.Updated, DryRun: true, Warnings: []string{"careful"},
		Changes: []ensure.Change{
			{Path: "a", Action: ensure.Updated, Before: "1", After: "2"},
			{Path: "b", Action: ensure.Created, Sensitive: true},
		},
	}
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(encoded))

	var decoded ensure.Report
	require.NoError(t, json.Unmarshal([]byte(stored), &decoded))
	assert.Equal(t, report, decoded)
}

func TestJSONOfPartsAndOfTheResourcesKind(t *testing.T) {
	const stored = `{"resource":"thing a","resourceKind":"thing","resourceName":"a","action":"updated","parts":[{"resource":"part","action":"created"}]}`
	report := ensure.Report{
		Resource: "thing a", ResourceKind: "thing", ResourceName: "a", Action: ensure.Updated,
		Parts: []ensure.Report{{Resource: "part", Action: ensure.Created}},
	}
	encoded, err := json.Marshal(report)
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(encoded))
}

func TestTypedErrorsMatchTheirSentinelsAndStayOnOneLine(t *testing.T) {
	for want, c := range map[string]struct{ err, kind error }{
		`invalid: name: a\nb; c`: {&ensure.InvalidError{Problems: []ensure.Problem{{Field: "name", Message: "a\nb"}, {Message: "c"}}}, ensure.ErrInvalid},
		`invalid`:                {&ensure.InvalidError{}, ensure.ErrInvalid},
		`not found: swarm network a\n; create it`: {&ensure.NotFoundError{Kind: "swarm network", Name: "a\n", Advice: "create it"}, ensure.ErrNotFound},
		`rollout failed: paused; why tasks stopped: a | b; recent events: c\n`: {
			&ensure.RolloutError{Reason: "paused", StopReasons: []string{"a", "b"}, Events: []string{"c\n"}}, ensure.ErrRolloutFailed,
		},
	} {
		require.EqualError(t, c.err, want)
		require.ErrorIs(t, c.err, c.kind)
	}
}
