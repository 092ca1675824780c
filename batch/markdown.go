package batch

import (
	"fmt"
	"strings"

	"github.com/ensure/ensure/internal/errs"
)

// Markdown renders the summary for a pull request's comment: the totals, then a diff of the calls that change,
// warn, fail or were skipped. All names and values are inside code blocks, so none can add markup, a link or a
// mention. It is never shortened, so a large plan can be longer than a site allows a comment to be.
func (s Summary) Markdown() string {
	var notable, unchanged strings.Builder
	count := 0
	for _, outcome := range s.Outcomes {
		if outcome.status() != "unchanged" || len(outcome.Report.Warnings) > 0 {
			notable.WriteString(outcome.diff())
		} else {
			unchanged.WriteString(outcome.diff())
			count++
		}
	}
	text := "**" + s.totals() + "**\n"
	if notable.Len() > 0 {
		text += "\n" + codeBlock("diff", marksFirst(notable.String()))
	}
	if count > 0 {
		text += fmt.Sprintf("\n<details><summary>%d unchanged</summary>\n\n%s\n</details>\n", count, codeBlock("text", unchanged.String()))
	}
	if s.Fingerprint != "" {
		text += "\nFingerprint:\n\n" + codeBlock("text", errs.Printable(s.Fingerprint)+"\n")
	}
	return text
}

// marksFirst moves the mark of each indented line to the first column, where sites colour + and -.
func marksFirst(diff string) string {
	const indent = "    "
	var text strings.Builder
	for line := range strings.Lines(diff) {
		if rest, indented := strings.CutPrefix(line, indent); indented {
			line = rest[:1] + indent + rest[1:]
		}
		text.WriteString(line)
	}
	return text.String()
}

// codeBlock uses a fence that is longer than any run of backticks in the content.
func codeBlock(language, content string) string {
	longest, run := 2, 0
	for _, r := range content {
		if run++; r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + content + fence + "\n"
}
