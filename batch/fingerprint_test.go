package batch_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
)

var reviewKey = ensure.NewSecret("a key for these tests")

func (s *store) withPassword(password string) []batch.Call {
	return []batch.Call{s.call(item{Name: "user"}), s.call(item{Name: "password", Value: ensure.NewSecret(password)})}
}

func fingerprint(t *testing.T, calls []batch.Call, key ensure.Secret) string {
	t.Helper()
	plan, err := batch.Run(t.Context(), calls, &batch.Options{DryRun: true, ReviewKey: key})
	require.NoError(t, err)
	return plan.Fingerprint
}

func TestFingerprintCoversSecretsAndNeedsItsKey(t *testing.T) {
	calls := newStore().withPassword("hunter2")
	reviewed := fingerprint(t, calls, reviewKey)
	// The plan and the apply run in different processes, so the value may depend on nothing in this one.
	assert.Equal(t, "c55a5b42103c825bac88f53cd85bf96bb8f771109153d5cb2e4d6085f1878252", reviewed)

	slices.Reverse(calls)
	assert.Equal(t, reviewed, fingerprint(t, calls, reviewKey), "in another order")
	assert.NotEqual(t, reviewed, fingerprint(t, newStore().withPassword("hunter3"), reviewKey))
	assert.NotEqual(t, reviewed, fingerprint(t, calls[:1], reviewKey))
	assert.NotEqual(t, reviewed, fingerprint(t, calls, ensure.NewSecret("another key")))
	assert.Empty(t, fingerprint(t, calls, ensure.Secret{}))
}

func TestOnlyTheReviewedPlanIsApplied(t *testing.T) {
	s, started := newStore(), 0
	opts := &batch.Options{ReviewKey: reviewKey, Reviewed: fingerprint(t, s.withPassword("hunter2"), reviewKey) + "\n", OnEvent: func(e ensure.Event) {
		if e.Kind == ensure.EventStarted {
			started++
		}
	}}
	drifted := newStore()
	drifted.values["user"] = "someone else"
	for _, calls := range [][]batch.Call{s.withPassword("hunter3"), drifted.withPassword("hunter2")} {
		summary, err := batch.Run(t.Context(), calls, opts)
		require.ErrorIs(t, err, ensure.ErrRefused)
		assert.Equal(t, "skipped skipped", ends(summary))
		assert.False(t, summary.Changed())
	}

	summary, err := batch.Run(t.Context(), append(s.withPassword("hunter2"), s.call(item{Name: "bad", Fails: true})), opts)
	require.ErrorIs(t, err, errBroken, "a plan that fails confirms nothing")
	assert.Equal(t, "skipped skipped failed", ends(summary))
	assert.Empty(t, append(s.written, drifted.written...))

	summary, err = batch.Run(t.Context(), s.withPassword("hunter2"), opts)
	require.NoError(t, err)
	assert.Equal(t, "created created", ends(summary))
	assert.Equal(t, opts.Reviewed, summary.Fingerprint+"\n")
	assert.Equal(t, 2, started, "only the apply starts calls, as far as events tell")
}
