package dockerapi

import (
	"regexp"

	"github.com/ensure/ensure/internal/errs"
)

// templateFailure matches the rest of a message from where the daemon begins to quote a template, or the
// part of it that is wrong. Environment values, mount and log options, and secrets' data can be templates.
var templateFailure = regexp.MustCompile(`(?s)(?:expanding env "([^="]*)=|expanding (?:map entry|mount \w+) |template: expansion:).*`)

// Redact hides the secrets, and any part of a template, that the daemon has quoted in err.
func Redact(err error, secrets []string) error {
	text := err.Error()
	if match := templateFailure.FindStringSubmatchIndex(text); match != nil {
		subject := "a value"
		if match[2] >= 0 {
			subject = "the value of " + text[match[2]:match[3]]
		}
		err = errs.Reword(err, text[:match[0]]+subject+` is not a valid template; write a literal {{ as {{"{{"}}`)
	}
	return errs.Redact(err, secrets)
}
