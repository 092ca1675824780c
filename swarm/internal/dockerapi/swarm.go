package dockerapi

import (
	"context"
	"net/url"
	"strconv"

	engine "github.com/docker/docker/api/types/swarm"

	"github.com/ensure/ensure/internal/converge"
)

// Swarm is a swarm as it was read.
type Swarm struct {
	engine.Swarm
	stored stored
}

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (s *Swarm) UnmarshalJSON(text []byte) error { return decodeStored(text, &s.Swarm, &s.stored) }

// Swarm reads the swarm that the daemon manages.
func (c *Client) Swarm(ctx context.Context) (Swarm, error) {
	return read(ctx, c, request{path: "/swarm"}, func(s Swarm) bool { return s.ID != "" })
}

// UnlockKey reads the key of a swarm that has autolock on.
func (c *Client) UnlockKey(ctx context.Context) (string, error) {
	response, err := read(ctx, c, request{path: "/swarm/unlockkey"}, func(r engine.UnlockKeyResponse) bool { return r.UnlockKey != "" })
	return response.UnlockKey, err
}

// UpdateSwarm writes the members in which spec differs from live's, and hides the secrets in an error.
func (c *Client) UpdateSwarm(ctx context.Context, live Swarm, spec engine.Spec, flags engine.UpdateFlags, secrets ...string) converge.Outcome {
	return update(ctx, c, request{path: "/swarm/update", query: url.Values{
		"rotateWorkerToken":      {strconv.FormatBool(flags.RotateWorkerToken)},
		"rotateManagerToken":     {strconv.FormatBool(flags.RotateManagerToken)},
		"rotateManagerUnlockKey": {strconv.FormatBool(flags.RotateManagerUnlockKey)},
	}}, live.stored, live.Spec, spec, secrets...)
}
