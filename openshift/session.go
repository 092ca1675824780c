package openshift

import (
	"strings"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
	"github.com/ensure/ensure/openshift/internal/kube"
)

// nodeKind is the ResourceKind of a call on a node, and the Kind of the error for a missing node.
const nodeKind = "openshift node"

func nodeLabel(name string) string { return strings.TrimSpace(nodeKind + " " + name) }

// session reads and writes for one call.
type session struct {
	api *kube.Session

	daemonSets map[kube.Target]bool // whether each DaemonSet that was read exists
}

// newSession accepts any client. The session must not be used if validate finds a problem.
func newSession(c *Client) *session {
	if c == nil {
		c = new(Client)
	}
	return &session{api: kube.NewSession(c.server), daemonSets: map[kube.Target]bool{}}
}

// newWaitingSession is for a call that keeps retrying an unavailable server, once the server has accepted a request.
func newWaitingSession(c *Client) *session {
	s := newSession(c)
	s.api.Waits = true
	return s
}

// validate adds the problems of the client, and those that the spec's Validate has found.
func (s *session) validate(problems *errs.Problems, ofSpec error) {
	if !s.api.HasClient() {
		problems.Add("client", "must come from NewClient")
	}
	problems.Include("", ofSpec)
}

// onNode describes a call whose subject is a node.
func (s *session) onNode(name string) converge.Call {
	return converge.Call{Kind: nodeKind, Name: name, ServerWarnings: s.api.Warnings, Wake: s.api.Changes()}
}

// planWait is for a plan that reads through watches, which may lag. A plan that only goes on waiting may rest on such
// reads. A plan that ends the call, or that needsProof, is made again from reads of the server.
func (s *session) planWait(past converge.History, plan func() (converge.Plan, error), needsProof func(converge.Plan) bool) (converge.Plan, error) {
	if past.Unclear() {
		s.api.Refresh() // the engine judges the write by this plan
	}
	before := s.api.CachedReads()
	tentative, err := plan()
	waits := err == nil && tentative.Refusal == nil && tentative.Wait.Pending() && !needsProof(tentative)
	if waits || s.api.CachedReads() == before || retry.ReasonOf(err) != retry.Never {
		return tentative, err
	}
	s.api.Refresh()
	return plan()
}

// mostListed limits the names in a text, since a node may have thousands of pods.
const mostListed = 10
