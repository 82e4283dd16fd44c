<?xml version="1.0" encoding="UTF-8"?>
<!-- Run through ../run, which chooses the broker, the client version and the header encoding. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>ringmq</groupId>
  <artifactId>java-client-tests</artifactId>
  <version>0</version>

  <properties>
    <client.version>5.5.1</client.version>
    <encoding.name>json</encoding.name>
    <serialize.type>JSON</serialize.type>
    <threads>8</threads>
    <run.directory>${project.build.directory}/${encoding.name}</run.directory>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-client</artifactId>
      <version>${client.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.4</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.awaitility</groupId>
      <artifactId>awaitility</artifactId>
      <version>4.3.0</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <!-- Classes compiled against one client version must not run against another. -->
    <directory>${project.basedir}/target/${client.version}</directory>
    <plugins>
      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.13.0</version>
        <configuration>
          <proc>none</proc>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Werror</arg>
          </compilerArgs>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.3</version>
        <configuration>
          <failIfNoTests>true</failIfNoTests>
          <workingDirectory>${run.directory}</workingDirectory>
          <reportsDirectory>${run.directory}/reports</reportsDirectory>
          <!-- The client keeps logs and offset files under user.home. The Netty in 4.8.0 reaches
               into the JDK. The rest spares the CPU. -->
          <argLine>
            "-Duser.home=${run.directory}"
            --add-opens java.base/java.nio=ALL-UNNAMED --add-opens java.base/sun.nio.ch=ALL-UNNAMED
            --add-opens java.base/jdk.internal.misc=ALL-UNNAMED --add-opens java.base/jdk.internal.ref=ALL-UNNAMED
            -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1
          </argLine>
          <properties>
            <!-- The tests mostly wait, and each has its own topic and group, so they run side by side. -->
            <configurationParameters>
              junit.jupiter.execution.parallel.enabled=true
              junit.jupiter.execution.parallel.mode.default=concurrent
              junit.jupiter.execution.parallel.config.strategy=fixed
              junit.jupiter.execution.parallel.config.fixed.parallelism=${threads}
              junit.jupiter.execution.parallel.config.fixed.max-pool-size=${threads}
              junit.jupiter.execution.timeout.default=8m
            </configurationParameters>
          </properties>
          <systemPropertyVariables>
            <rocketmq.serialize.type>${serialize.type}</rocketmq.serialize.type>
          </systemPropertyVariables>
        </configuration>
      </plugin>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <version>3.6.0</version>
        <configuration>
          <configLocation>${project.basedir}/checkstyle.xml</configLocation>
          <includeTestSourceDirectory>true</includeTestSourceDirectory>
        </configuration>
        <dependencies>
          <dependency>
            <groupId>com.puppycrawl.tools</groupId>
            <artifactId>checkstyle</artifactId>
            <version>12.3.1</version>
          </dependency>
        </dependencies>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>binary-headers</id>
      <activation>
        <property>
          <name>encoding.name</name>
          <value>binary</value>
        </property>
      </activation>
      <properties>
        <serialize.type>ROCKETMQ</serialize.type>
      </properties>
    </profile>
    <profile>
      <id>client-4</id>
      <activation>
        <property>
          <name>client.major</name>
          <value>4</value>
        </property>
      </activation>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration>
              <testExcludes>
                <testExclude>**/since5/**</testExclude>
              </testExcludes>
            </configuration>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
