#!/bin/sh
echo "dates 1.0 works"
