package swarm

import (
	"context"
	"net/http"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/old/fault"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// explain takes the error of a read that only a manager with quorum can answer. If the daemon's own
// state is the cause, it returns the refusal for that state, since Docker's messages for them read alike.
func (c *Client) explain(ctx context.Context, err error) error {
	if status := dockerapi.Status(err); status != http.StatusServiceUnavailable && status != http.StatusInternalServerError {
		return err
	}
	readState := c.local
	if dockerapi.Says(err, `Use "docker swarm init"`) {
		readState = c.readLocal // the refusal was the first of the two reads
	}
	local, localErr := readState(ctx)
	if localErr != nil {
		return localErr
	}
	if local.mayBeChanging() && dockerapi.Says(err, "Manager is being prepared") {
		local.state = changing
	}
	if local.state != manager {
		return local.refusal()
	}
	return err
}

// nameClaim tells a race to create something from a name that is taken in another case, which no lookup shows.
type nameClaim struct{ refused string }

// check takes the error of a creation. After a race, the next plan finds the winner's object, so only a
// hidden namesake gets the same name refused twice.
func (n *nameClaim) check(name string, err error) error {
	if !dockerapi.NameTaken(err) {
		return err
	}
	if n.refused != name {
		n.refused = name
		return err
	}
	return fault.New(ensure.ErrRefused, "the name is taken, though Docker does not list it; names that differ only in case are the same: %s", err.Error())
}
