// Package scaling keeps the auto scaling of an Amazon ECS service in a wanted state: the bounds of its desired
// count, its scaling policies, its scheduled actions, and whether they are suspended. Application Auto Scaling
// calls all this the service's scalable target.
//
// Each function takes the AWS SDK's Application Auto Scaling client, and a [Policy] holds the SDK's own types.
// All functions obey the contract of package [github.com/ensure/ensure], and are safe for concurrent use.
// Leave DesiredCount out of the spec of a service that scales, or each deployment resets the count.
//
// The package does not talk to ECS. So a dry run cannot tell whether a service without a target exists, and no
// report shows the desired count.
//
// Package [github.com/ensure/ensure/ecs/ecstest] serves Application Auto Scaling for tests.
// This package has been run against ecstest and moto, but never against AWS itself.
package scaling
