// Package runner runs many calls: in the order of their dependencies, and a bounded number at a time.
// In a dry run, each call sees what the calls that it comes after have planned.
package runner

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/ensure/ensure/internal/errs"
)

// Node is a call's place in a graph.
type Node struct {
	Name string
	// After names the calls that must succeed before this call starts.
	After []string
	// Unbounded calls do not count toward the parallelism. They are for waits, which would hold up other calls.
	Unbounded bool
}

// Graph holds the dependencies between calls, which are identified by their positions.
type Graph struct {
	nodes             []Node
	after, dependents [][]int
}

// NewGraph adds a problem for each missing or repeated name, each unknown dependency, and the first cycle.
// The graph can be run only if there is no problem.
func NewGraph(problems *errs.Problems, nodes []Node) *Graph {
	g := &Graph{nodes: nodes, after: make([][]int, len(nodes)), dependents: make([][]int, len(nodes))}
	positions := make(map[string]int, len(nodes))
	for i, node := range nodes {
		if _, taken := positions[node.Name]; node.Name == "" {
			problems.Add(g.Path(i), "the call has no name")
		} else if taken {
			problems.Add(g.Path(i), "two calls have this name")
		}
		positions[node.Name] = i
	}
	for i, node := range nodes {
		for _, name := range node.After {
			if before, ok := positions[name]; ok {
				g.after[i], g.dependents[before] = append(g.after[i], before), append(g.dependents[before], i)
			} else {
				problems.Add(g.Path(i)+".after", "there is no call named %q", name)
			}
		}
	}
	if cycle := g.cycle(); cycle != nil {
		problems.Add(g.Path(cycle[0])+".after", "the dependencies form a cycle: %s", g.describe(cycle))
	}
	return g
}

// Cycle describes a cycle of the nodes' dependencies, and names its first node. Both are empty if there is no cycle.
func Cycle(nodes []Node) (first, description string) {
	g := NewGraph(new(errs.Problems), nodes)
	cycle := g.cycle()
	if cycle == nil {
		return "", ""
	}
	return nodes[cycle[0]].Name, g.describe(cycle)
}

// Path names a call in a validation error.
func (g *Graph) Path(i int) string { return "calls[" + cmp.Or(g.nodes[i].Name, strconv.Itoa(i)) + "]" }

// unmet returns, for each call, how many dependencies it has, and also the calls that have none.
func (g *Graph) unmet() (counts, ready []int) {
	counts = make([]int, len(g.nodes))
	for i, after := range g.after {
		if counts[i] = len(after); counts[i] == 0 {
			ready = append(ready, i)
		}
	}
	return counts, ready
}

// cycle returns calls of which each comes after the next, and the last after the first. It returns nil if there are none.
func (g *Graph) cycle() []int {
	unmet, ready := g.unmet()
	for ; len(ready) > 0; ready = ready[1:] {
		for _, next := range g.dependents[ready[0]] {
			if unmet[next]--; unmet[next] == 0 {
				ready = append(ready, next)
			}
		}
	}
	// Each call that is left has a dependency that is left, so following those must come back to a call.
	var path []int
	onPath := map[int]int{}
	for i := slices.IndexFunc(unmet, func(count int) bool { return count > 0 }); i >= 0; {
		if start, again := onPath[i]; again {
			return path[start:]
		}
		onPath[i], path = len(path), append(path, i)
		i = g.after[i][slices.IndexFunc(g.after[i], func(before int) bool { return unmet[before] > 0 })]
	}
	return nil
}

func (g *Graph) describe(cycle []int) string {
	const most = 10
	var names []string
	for _, i := range cycle[:min(len(cycle), most)] {
		names = append(names, strconv.Quote(g.nodes[i].Name))
	}
	if more := len(cycle) - most; more > 0 {
		names = append(names, strconv.Itoa(more)+" more")
	}
	return strings.Join(append(names, names[0]), " after ")
}
