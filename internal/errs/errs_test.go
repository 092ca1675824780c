package errs_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
)

func TestProblems(t *testing.T) {
	var part, whole errs.Problems
	require.NoError(t, part.Err())
	for i := range 30 {
		part.Add("name", "problem %d", i)
	}
	whole.Include("service", part.Err())
	whole.Include("other", io.EOF)
	whole.Include("fine", nil)

	invalid, ok := errors.AsType[*ensure.InvalidError](whole.Err())
	require.True(t, ok)
	require.ErrorIs(t, invalid, ensure.ErrInvalid)
	assert.Equal(t, ensure.Problem{Field: "other", Message: "EOF"}, invalid.Problems[30])
	assert.Regexp(t, `^invalid: service.name: problem 0; .*; service.name: problem 24; and 6 more$`, invalid.Error())

	refusal := part.ErrAs(errs.Refused)
	require.ErrorContains(t, refusal, "refused: name: problem 0")
	require.NotErrorIs(t, refusal, ensure.ErrInvalid)
}

func TestAboutEscapesAndWraps(t *testing.T) {
	require.NoError(t, errs.About("thing", nil))
	err := errs.About("a\nb", errs.Refused("it's \x1b: %w", io.EOF))
	require.EqualError(t, err, `a\nb: refused: it's \x1b: EOF`)
	require.ErrorIs(t, err, ensure.ErrRefused)
	require.ErrorIs(t, err, io.EOF)
}

func TestOnlyMissing(t *testing.T) {
	network, secret := errs.NotFound("network", "a", "says the server: %w", io.EOF), errs.NotFound("secret", "b", "")
	both := errs.About("thing", errs.Join(network, nil, secret))
	require.EqualError(t, both, "thing: not found: network a; says the server: EOF; not found: secret b")
	require.ErrorIs(t, both, io.EOF)
	assert.Len(t, errs.OnlyMissing(fmt.Errorf("wrapped: %w", both)), 2)
	for _, other := range []error{nil, io.EOF, ensure.ErrNotFound, errors.Join(network, io.EOF)} {
		assert.Nil(t, errs.OnlyMissing(other), other)
	}
}

func TestRedact(t *testing.T) {
	cause := errors.New("bad value hunter2-and-more for 1")
	err := errs.Redact(cause, []string{"hunter2", "hunter2-and-more", "1", ""})
	require.EqualError(t, err, "bad value (sensitive) for 1")
	require.ErrorIs(t, err, cause)
}

func TestRedactHidesAWordOfASecret(t *testing.T) {
	for message, want := range map[string]string{
		`cannot look up hunter2 for the user app`:       `cannot look up (sensitive) for the user app`,
		`it's "swordfish" or 'swordfish' that is wrong`: `it's "(sensitive)" or '(sensitive)' that is wrong`,
		`No such image: postgres:16`:                    `No such image: postgres:16`,
	} {
		assert.EqualError(t, errs.Redact(errors.New(message), []string{"postgres://app:hunter2@db/swordfish"}), want)
	}
}

func TestList(t *testing.T) {
	texts := []string{"a", "b", "c"}
	assert.Equal(t, "a, b, c", errs.List(3, texts))
	assert.Equal(t, "a, b, and 1 more", errs.List(2, texts))
	assert.Empty(t, errs.List(2, nil))
}
