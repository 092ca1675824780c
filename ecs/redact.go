package ecs

import (
	"errors"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/ensure/ensure/internal/old/fault"
)

// hideSecrets masks the secrets that a text from ECS quotes. It goes further than fault.Redact,
// because ECS cuts long reasons short, in the middle of a word.
func hideSecrets(text string, secrets []string) string {
	const shortestPart = 6 // anything shorter is too likely to be in an ordinary word
	parts := map[string]bool{}
	for _, secret := range secrets {
		for end := shortestPart; end <= len(secret); end++ {
			parts[secret[end-shortestPart:end]] = true
		}
	}
	var shown strings.Builder
	hiddenUntil := -1
	for i := range len(text) {
		switch {
		case parts[text[i:min(i+shortestPart, len(text))]]:
			if i > hiddenUntil {
				shown.WriteString("(sensitive)")
			}
			hiddenUntil = i + shortestPart
		case i >= hiddenUntil:
			shown.WriteByte(text[i])
		}
	}
	return fault.Redact(errors.New(shown.String()), secrets).Error()
}

// hideSecretsIn applies hideSecrets to a text from ECS wherever err quotes it, and leaves the rest of err readable.
func hideSecretsIn(err error, text string, secrets []string) error {
	return fault.Reword(err, strings.ReplaceAll(err.Error(), text, hideSecrets(text, secrets)))
}

// redactRefusal hides the secrets of a request in its error.
func redactRefusal(err error, secrets []string) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		err = hideSecretsIn(err, refusal.ErrorMessage(), secrets)
	}
	return fault.Redact(err, secrets)
}
