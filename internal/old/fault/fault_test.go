package fault_test

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
)

func TestList(t *testing.T) {
	var faults fault.List
	require.NoError(t, faults.Err(ensure.ErrInvalid))
	for i := range 30 {
		faults.Addf("fault %d", i)
	}
	err := faults.Err(ensure.ErrInvalid)
	require.ErrorIs(t, err, ensure.ErrInvalid)
	assert.Regexp(t, `^invalid: fault 0; fault 1; .*; fault 24; and 5 more$`, err.Error())
}

func TestInEscapesAndWraps(t *testing.T) {
	require.NoError(t, fault.In("thing", nil))
	err := fault.In("a\nb", fault.New(ensure.ErrRefused, "it's \x1b: %w", io.EOF))
	require.EqualError(t, err, `a\nb: refused: it's \x1b: EOF`)
	require.ErrorIs(t, err, ensure.ErrRefused)
	require.ErrorIs(t, err, io.EOF)
}

func TestRedact(t *testing.T) {
	cause := errors.New("bad value hunter2-and-more for 1")
	err := fault.Redact(cause, []string{"hunter2", "hunter2-and-more", "1", ""})
	require.EqualError(t, err, "bad value (sensitive) for 1")
	require.ErrorIs(t, err, cause)
}

func TestRedactHidesAWordOfASecret(t *testing.T) {
	for message, want := range map[string]string{
		`cannot look up hunter2 for the user app`:       `cannot look up (sensitive) for the user app`,
		`it's "swordfish" or 'swordfish' that is wrong`: `it's "(sensitive)" or '(sensitive)' that is wrong`,
		`No such image: postgres:16`:                    `No such image: postgres:16`,
	} {
		assert.EqualError(t, fault.Redact(errors.New(message), []string{"postgres://app:hunter2@db/swordfish"}), want)
	}
}
