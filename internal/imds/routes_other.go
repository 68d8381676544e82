//go:build !linux

package imds

import "context"

func watchRoutes(context.Context) <-chan struct{} { return nil }
