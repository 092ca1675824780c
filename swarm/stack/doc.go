// Package stack deploys Compose files to a Docker swarm, as `docker stack deploy` does, but with a plan, and
// under the contract of package [github.com/ensure/ensure].
//
// [Load] turns files into a [Spec], which is plain data that a program can change or build itself. [Ensure] makes
// the swarm match the spec, and [Remove] deletes a stack. Names and labels are those of the docker command,
// so either can take over the other's stacks.
package stack
