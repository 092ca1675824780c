package awsapi

import (
	"errors"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/ensure/ensure/internal/errs"
)

// HideSecrets masks the secrets that one message from AWS quotes. AWS shortens long messages, so beyond
// what errs.Redact hides, it masks the start of a secret that is cut off by the message's end or by "...".
func HideSecrets(message string, secrets []string) string {
	for cut := len(message); cut >= 0; cut = strings.LastIndex(message[:cut], "...") {
		if length := cutOffLength(message, cut, secrets); length > 0 {
			message = message[:cut-length] + "(sensitive)" + message[cut:]
			cut -= length
		}
	}
	return errs.Redact(errors.New(message), secrets).Error()
}

// cutOffLength returns the length of the longest start of a secret that ends at the position cut, or 0.
func cutOffLength(message string, cut int, secrets []string) (longest int) {
	const shortest = 6 // anything shorter is too likely to be part of an ordinary word
	for _, secret := range secrets {
		for length := min(len(secret), cut); length >= max(shortest, longest+1); length-- {
			if !strings.HasSuffix(message[:cut], secret[:length]) {
				continue
			}
			if length < len(secret) && strings.HasPrefix(message[cut-length:], secret) {
				return 0 // the dots are part of a secret that is quoted whole
			}
			longest = length
		}
	}
	return longest
}

// redact hides the secrets of a request in its error.
func redact(err error, secrets []string) error {
	if rejection, ok := errors.AsType[smithy.APIError](err); ok {
		message := rejection.ErrorMessage()
		err = errs.Reword(err, strings.ReplaceAll(err.Error(), message, HideSecrets(message, secrets)))
	}
	return errs.Redact(err, secrets)
}
