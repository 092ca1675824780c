package batch_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
)

func mixedSummary() batch.Summary {
	return batch.Summary{DryRun: true, Fingerprint: "abc", Outcomes: []batch.Outcome{
		{Name: "web", Report: ensure.Report{
			Resource: "swarm service web", Action: ensure.Updated, DryRun: true, Warnings: []string{"careful"},
			Changes: []ensure.Change{{Path: "user", Action: ensure.Created, After: "app"}},
		}},
		{Name: "swarm network a", Report: ensure.Report{Resource: "swarm network a", Action: ensure.Unchanged}},
		{Name: "db", Err: errors.New("broken")},
		{Name: "api", Skipped: "db failed"},
	}}
}

func TestDiff(t *testing.T) {
	assert.Equal(t, `~ web: swarm service web
    + user: "app"
    ! careful
= swarm network a
x db failed: broken
? api was skipped: db failed
Plan: 1 to update, 1 unchanged, 1 failed, 1 skipped.
Fingerprint: abc
`, mixedSummary().Diff())
	assert.Equal(t, "Applied: no calls.\n", batch.Summary{}.Diff())
	assert.Contains(t, batch.Summary{Outcomes: mixedSummary().Outcomes}.Diff(), "Not finished: 1 updated, 1 unchanged")
}

func TestMarkdown(t *testing.T) {
	assert.Equal(t, strings.ReplaceAll(`**Plan: 1 to update, 1 unchanged, 1 failed, 1 skipped.**

'''diff
~ web: swarm service web
+     user: "app"
!     careful
x db failed: broken
? api was skipped: db failed
'''

<details><summary>1 unchanged</summary>

'''text
= swarm network a
'''

</details>

Fingerprint:

'''text
abc
'''
`, "'", "`"), mixedSummary().Markdown())
}

func TestUsersTextStaysInsideItsCodeBlock(t *testing.T) {
	const text = "a\n````\n@everyone <img>\x1b"
	summary := batch.Summary{Outcomes: []batch.Outcome{
		{Name: text, Err: errors.New(text)}, {Name: text, Skipped: text},
		{Name: text, Report: ensure.Report{Resource: text, Action: ensure.Created, Warnings: []string{text}, Changes: []ensure.Change{{Path: text, After: text}}}},
	}}
	lines := strings.Split(summary.Markdown(), "\n")
	assert.Equal(t, []string{"", "`````diff"}, lines[1:3])
	assert.Equal(t, []string{"`````", ""}, lines[8:], "five lines of diff, and no more")
	assert.NotContains(t, summary.Markdown()+summary.Diff(), "\x1b")
}

// Summaries get stored, so their JSON is a format.
func TestSummaryJSON(t *testing.T) {
	const stored = `{"dryRun": true, "fingerprint": "abc", "outcomes": [
		{"name": "web", "report": {"resource": "swarm service web", "action": "updated", "dryRun": true,
			"warnings": ["careful"], "changes": [{"path": "user", "action": "created", "after": "app"}]}},
		{"name": "swarm network a", "report": {"resource": "swarm network a", "action": "unchanged"}},
		{"name": "db", "error": "broken"}, {"name": "api", "skipped": "db failed"}]}`
	encoded, err := json.Marshal(mixedSummary())
	require.NoError(t, err)
	assert.JSONEq(t, stored, string(encoded))

	var decoded batch.Summary
	require.NoError(t, json.Unmarshal([]byte(stored), &decoded))
	assert.Equal(t, mixedSummary(), decoded)
}
