package main

// The image has no file of certificate authorities. Where a system has one, it is used instead of these.
import _ "golang.org/x/crypto/x509roots/fallback"
