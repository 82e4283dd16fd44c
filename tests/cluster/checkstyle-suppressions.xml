<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE suppressions PUBLIC "-//Checkstyle//DTD SuppressionFilter Configuration 1.2//EN"
  "https://checkstyle.org/dtds/suppressions_1_2.dtd">
<suppressions>
  <!-- A fault's length and a workload's pace are times, not conditions. -->
  <suppress files="Time\.java" checks="RegexpSinglelineJava"/>
</suppressions>
