package batch_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func newSwarm(t *testing.T) *swarm.Client {
	server := swarmtest.NewServer()
	t.Cleanup(server.Close)
	client := server.Client()
	must(swarm.EnsureCluster(t.Context(), client, swarm.ClusterSpec{}, nil))
	return client
}

// own returns a call of a user's function that has no client and no spec.
func own(name string, fn func(context.Context, *ensure.Options) (ensure.Result, error)) batch.Call {
	return batch.New(name, func(ctx context.Context, _, _ struct{}, opts *ensure.Options) (ensure.Result, error) {
		return fn(ctx, opts)
	}, struct{}{}, struct{}{})
}

func TestFingerprintCoversWhatAFunctionLeavesOutOfItsReport(t *testing.T) {
	client := newSwarm(t)
	web := func(password string) swarm.ServiceSpec {
		return swarm.ServiceSpec{Name: "web", Image: "app", Env: map[string]string{"PASSWORD": password}}
	}
	for name, ensureWeb := range map[string]func(context.Context, swarm.ServiceSpec, *ensure.Options) error{
		"a direct call": func(ctx context.Context, spec swarm.ServiceSpec, opts *ensure.Options) error {
			_, err := swarm.EnsureService(ctx, client, spec, opts)
			return err
		},
		"an inner batch": func(ctx context.Context, spec swarm.ServiceSpec, opts *ensure.Options) error {
			_, err := batch.Run(ctx, []batch.Call{batch.New("inner", swarm.EnsureService, client, spec)}, &batch.Options{DryRun: opts.DryRun})
			return err
		},
	} {
		plan := func(password string) batch.Summary {
			return must(batch.Run(t.Context(), []batch.Call{own("web", func(ctx context.Context, opts *ensure.Options) (ensure.Result, error) {
				return ensure.Report{Action: ensure.Unchanged}, ensureWeb(ctx, web(password), opts)
			})}, &batch.Options{DryRun: true, ReviewKey: reviewKey}))
		}
		reviewed := plan("a")
		assert.Equal(t, reviewed.Fingerprint, plan("a").Fingerprint, name)
		assert.NotEqual(t, reviewed.Fingerprint, plan("b").Fingerprint, name)
		assert.Contains(t, reviewed.Diff(), "the function would change swarm service web", name)
	}
}

func TestFunctionGoesOnAfterAPrerequisiteThatWouldExist(t *testing.T) {
	client, planned := newSwarm(t), 0
	_, err := batch.Run(t.Context(), []batch.Call{
		own("network", func(context.Context, *ensure.Options) (ensure.Result, error) {
			return ensure.Report{ResourceKind: "swarm network", ResourceName: "net", Action: ensure.Created}, nil
		}),
		own("services", func(ctx context.Context, opts *ensure.Options) (result ensure.Result, err error) {
			for _, name := range []string{"a", "b"} {
				spec := swarm.ServiceSpec{Name: name, Image: "app", Networks: []swarm.Attachment{{Name: "net"}}}
				if result, err = swarm.EnsureService(ctx, client, spec, opts); err != nil {
					return result, err
				}
				planned++
			}
			return result, nil
		}).After("network"),
	}, &batch.Options{DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, 2, planned)
}

func TestChangeThatWasNotReviewedIsAWarning(t *testing.T) {
	calls := []batch.Call{own("late", func(_ context.Context, opts *ensure.Options) (ensure.Result, error) {
		return ensure.Report{Action: map[bool]ensure.Action{true: ensure.Unchanged, false: "restarted"}[opts.DryRun]}, nil
	})}
	summary, err := batch.Run(t.Context(), calls, &batch.Options{ReviewKey: reviewKey, Reviewed: fingerprint(t, calls, reviewKey)})
	require.NoError(t, err)
	assert.Contains(t, summary.Diff(), "the reviewed plan lacks some of these changes")
	assert.Contains(t, summary.Diff(), "Applied: 1 updated.")

	_, err = batch.Run(t.Context(), newStore().withPassword("a"), &batch.Options{ReviewKey: reviewKey, Reviewed: "other"})
	require.ErrorContains(t, err, `the new plan, which changes ["user" "password"]`)
}

func TestPanicInOnEventKeepsTheReport(t *testing.T) {
	summary, err := batch.Run(t.Context(), []batch.Call{batch.New("swarm network net", swarm.EnsureNetwork, newSwarm(t), swarm.NetworkSpec{Name: "net"})},
		&batch.Options{OnEvent: func(event ensure.Event) {
			if event.Kind == ensure.EventWrote {
				panic("oops")
			}
		}})
	require.Error(t, err)
	assert.Regexp(t, `^swarm network net: panic: oops \(in \S+TestPanicInOnEventKeepsTheReport\S+, line \d+\)$`, err.Error())
	assert.Equal(t, ensure.Created, summary.Outcomes[0].Report.Action)
}

func TestInvalidBatchSaysWhyInItsSummary(t *testing.T) {
	summary, err := batch.Run(t.Context(), []batch.Call{newStore().call(item{Name: "a"}, "typo")}, nil)
	require.ErrorIs(t, err, ensure.ErrInvalid)
	assert.Contains(t, summary.Markdown(), "typo")

	type wrapped struct{ *swarm.ServiceSpec }
	fn := func(context.Context, struct{}, wrapped, *ensure.Options) (ensure.Report, error) {
		return ensure.Report{}, nil
	}
	_, err = batch.Run(t.Context(), []batch.Call{batch.New("a", fn, struct{}{}, wrapped{})}, nil)
	require.ErrorContains(t, err, "calls[a]: panic: ")
}
