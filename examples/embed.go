// Package examples holds inputs to try, and the one that dry-run shows when it is given none.
package examples

import _ "embed" // for the example

// BuiltIn is user-data of the shape that Karpenter writes.
//
//go:embed karpenter.mime
var BuiltIn []byte
