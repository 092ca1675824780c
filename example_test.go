package ensure_test

import (
	"fmt"

	"github.com/ensure/ensure"
)

func ExampleReport_Diff() {
	report := ensure.Report{
		Resource: "ecs task definition web",
		Action:   ensure.Updated,
		DryRun:   true,
		Changes: []ensure.Change{
			{Path: "containers[web].image", Action: ensure.Updated, Before: "httpd:2.4", After: "httpd:2.5"},
			{Path: "containers[web].environment[DB_PASSWORD]", Action: ensure.Created, Sensitive: true},
			{Path: "volumes[scratch]", Action: ensure.Removed},
		},
	}
	fmt.Print(report.Diff())
	// Output:
	// ~ ecs task definition web (dry run)
	//     ~ containers[web].image: "httpd:2.4" -> "httpd:2.5"
	//     + containers[web].environment[DB_PASSWORD]: (sensitive)
	//     - volumes[scratch]
}

func ExampleNewSecret() {
	token := ensure.NewSecret("hunter2")
	fmt.Println(token, token.Reveal())
	// Output: (sensitive) hunter2
}

func ExampleReportOf() {
	type clusterResult struct{ ensure.Report } // as every result of the library is

	for _, result := range []ensure.Result{clusterResult{ensure.Report{Resource: "ecs cluster prod", Action: ensure.Created}}} {
		report := ensure.ReportOf(result)
		fmt.Println(report.Resource, report.Action)
	}
	// Output: ecs cluster prod created
}
