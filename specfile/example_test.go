package specfile_test

import (
	"fmt"
	"os"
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

func ExampleParseWith() {
	variables := map[string]string{"TAG": "2.4", "MOTD": "one: value # whatever it holds"}
	opts := &specfile.Options{Variables: func(name string) (string, bool) { // or os.LookupEnv
		value, set := variables[name]
		return value, set
	}}

	spec, err := specfile.ParseWith[swarm.ServiceSpec]([]byte(`
image: httpd:${TAG}
replicas: ${REPLICAS:-2}
args:
  - ${MOTD}
  - listen $PORT $${HOST}`), opts)
	fmt.Printf("%s %d %q %v\n", spec.Image, *spec.Replicas, spec.Args, err)

	_, err = specfile.ParseWith[swarm.ServiceSpec]([]byte("name: web\nimage: ${IMAGE}"), opts)
	fmt.Println(err)
	// Output:
	// httpd:2.4 2 ["one: value # whatever it holds" "listen $PORT ${HOST}"] <nil>
	// spec file: invalid: line 2: the variable IMAGE is not set; set it, give it a default, or write $${ for a literal ${
}

func ExampleMarshalWith() {
	spec := swarm.ServiceSpec{Name: "web", Args: []string{"listen $PORT ${HOST}"}}
	text, err := specfile.MarshalWith(spec, &specfile.Options{Variables: os.LookupEnv})
	fmt.Print(string(text), err)
	// Output:
	// name: web
	// args: ["listen $PORT $${HOST}"]
	// <nil>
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
