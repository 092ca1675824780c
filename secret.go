package ensure

import (
	"fmt"
	"io"
)

// redacted stands wherever a secret value would.
const redacted = "(sensitive)"

// Secret is a string that only [Secret.Reveal] shows. Formatting, logging or encoding it,
// or a struct that holds it, gives "(sensitive)". The zero value is the empty secret.
type Secret struct {
	_ [0]func()

	// A pointer, because fmt prints an enclosing struct's unexported fields without
	// calling their methods.
	value *string
}

// NewSecret wraps value.
func NewSecret(value string) Secret {
	if value == "" {
		return Secret{}
	}
	return Secret{value: &value}
}

// Reveal returns the value.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// String returns "(sensitive)", or "" for the empty secret.
func (s Secret) String() string {
	if s.value == nil {
		return ""
	}
	return redacted
}

// Format writes [Secret.String] for every verb.
func (s Secret) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, s.String())
}

// MarshalText returns [Secret.String], never the value.
func (s Secret) MarshalText() ([]byte, error) {
	return []byte(s.String()), nil
}

// UnmarshalText reads a secret from a file or a flag. It refuses "(sensitive)" with
// [ErrInvalid], so that redacted output cannot be mistaken for the value.
func (s *Secret) UnmarshalText(text []byte) error {
	if string(text) == redacted {
		return fmt.Errorf("%w: %s marks a withheld secret; give the real value", ErrInvalid, redacted)
	}
	*s = NewSecret(string(text))
	return nil
}
