package specfile_test

import (
	"fmt"
	"time"

	"github.com/ensure/ensure/specfile"
	"github.com/ensure/ensure/swarm"
)

func ExampleParse() {
	type stack struct {
		Networks []swarm.NetworkSpec
		Services []swarm.ServiceSpec
	}

	parsed, err := specfile.Parse[stack]([]byte(`
services:
  - name: web
    env: {VERSION: 1.10}
    update: {delay: 10s}`))
	fmt.Println(parsed.Services[0].Env, *parsed.Services[0].Update.Delay, err)

	_, err = specfile.Parse[stack]([]byte(`services: [{name: web, replica: 2}]`))
	fmt.Println(err)
	// Output:
	// map[VERSION:1.10] 10s <nil>
	// spec file: invalid: services[0]: line 1: unknown key "replica"; the nearest known key is "replicas"
}

func ExampleMarshal() {
	text, err := specfile.Marshal(swarm.ServiceSpec{
		Name: "web", Image: "httpd:2.4", Replicas: new(0), Args: []string{}, Update: swarm.UpdatePolicy{Delay: new(time.Minute)},
	})
	fmt.Print(string(text), err)
	// Output:
	// name: web
	// image: httpd:2.4
	// args: []
	// replicas: 0
	// update:
	//   delay: 1m
	// <nil>
}
