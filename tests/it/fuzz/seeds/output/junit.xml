<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="cart" file="a.py">
<testcase classname="a.A" name="adds"/>
<testcase name="pays"><failure message="no &amp; no">trace</failure></testcase>
<testcase name="ships"><skipped type="todo"/></testcase>
</testsuite></testsuites>
