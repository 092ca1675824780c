//go:build !(linux || windows || darwin || dragonfly || freebsd || netbsd || openbsd)

package waitfor

import "errors"

type processHandle struct{}

func openProcess(int) (*processHandle, error) { return nil, errors.ErrUnsupported }
func (*processHandle) exited() (bool, error)  { return false, errors.ErrUnsupported }
func (*processHandle) close()                 {}
