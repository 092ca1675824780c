package scalingapi

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/ensure/ensure/internal/planned"
	"github.com/ensure/ensure/internal/ptr"
)

// Part is what one read returns. Each part is planned by itself, since a spec may manage only some of them.
type Part interface {
	*Target | []types.ScalingPolicy | []types.ScheduledAction | map[string]string
}

// record gives each part a type that only this package stores.
type record[T Part] struct{ part T }

// Plan records what a part would be, for the later calls of a dry run. Nobody may modify it afterwards.
func Plan[T Part](ctx context.Context, c *Client, part T) {
	planned.Put(ctx, c.server(ctx), c.Name, &record[T]{part})
}

// PlanEmpty records that the target would have no policies, actions or tags, as when it is new.
func (c *Client) PlanEmpty(ctx context.Context) {
	Plan[[]types.ScalingPolicy](ctx, c, nil)
	Plan[[]types.ScheduledAction](ctx, c, nil)
	Plan[map[string]string](ctx, c, nil)
}

func future[T Part](ctx context.Context, c *Client) (T, bool) {
	stored, ok := planned.Get[record[T]](ctx, c.server(ctx), c.Name)
	return ptr.Value(stored).part, ok
}

// server identifies the endpoint and the account. Outside a run of several calls it is not needed, and is empty.
func (c *Client) server(ctx context.Context) string {
	if c.serverKey != "" || !planned.Active(ctx) {
		return c.serverKey
	}
	options := c.sdk.Options()
	key := strings.TrimRight(ptr.Value(options.BaseEndpoint), "/") + " " + options.Region
	if options.Credentials != nil {
		credentials, err := options.Credentials.Retrieve(ctx)
		if err != nil {
			return key // the call's next request fails too, and reports the error
		}
		key += " " + cmp.Or(credentials.AccountID, credentials.AccessKeyID)
	}
	c.serverKey = key
	return key
}
