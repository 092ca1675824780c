package swarm

import (
	"context"
	"net/http"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/swarm/internal/dockerapi"
)

// explain takes the error of a read that only a manager with quorum can answer. If the daemon's own
// state is the cause, it returns the refusal for that state, since Docker's messages for different states are alike.
func (c *Client) explain(ctx context.Context, err error) error {
	if status := dockerapi.Status(err); status != http.StatusServiceUnavailable && status != http.StatusInternalServerError {
		return err
	}
	read := c.local
	if dockerapi.MessageContains(err, `Use "docker swarm init"`) {
		read = c.readLocal // the refusal was the first of the two reads
	}
	local, localErr := read(ctx)
	if localErr != nil {
		return localErr
	}
	if local.mayBeChanging() && dockerapi.MessageContains(err, "Manager is being prepared") {
		local.state = changing
	}
	if local.state != manager {
		return local.refusal()
	}
	return err
}

// nameClaim tells a race to create an object from a name that is taken in different letter case, which no lookup shows.
type nameClaim struct{ refused string }

// check takes the outcome of a creation. After a race, the next plan finds the winner's object. So if the
// same name is refused twice, an object that is not listed has it.
func (n *nameClaim) check(name string, outcome converge.Outcome) converge.Outcome {
	if !dockerapi.NameTaken(outcome.Err) {
		return outcome
	}
	if n.refused != name {
		n.refused = name
		return outcome
	}
	return converge.Failed(errs.Refused("name: is taken, though Docker does not list it; names that differ only in case are the same: %s", outcome.Err.Error()))
}

// undecided returns the plan for a check that has failed, or that must be repeated before anything can be planned.
func undecided(check converge.Outcome) (converge.Plan, error) {
	return converge.Plan{Wait: check.Wait, Undecided: check.Wait.Pending()}, check.Err
}
