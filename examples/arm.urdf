<?xml version="1.0"?>
<!-- A six-joint arm with a reach of about one metre. -->
<robot name="bench_arm">
  <link name="base"><collision><geometry><cylinder radius="0.08" length="0.1"/></geometry></collision></link>
  <link name="turret"/>
  <link name="upper_arm">
    <collision><origin xyz="0 0 0.2"/><geometry><cylinder radius="0.035" length="0.36"/></geometry></collision>
  </link>
  <link name="forearm">
    <collision><origin xyz="0 0 0.18"/><geometry><cylinder radius="0.03" length="0.36"/></geometry></collision>
  </link>
  <link name="cuff"/>
  <link name="hand"><collision><origin xyz="0 0 0.03"/><geometry><sphere radius="0.035"/></geometry></collision></link>
  <link name="palm"><collision><geometry><box size="0.03 0.06 0.03"/></geometry></collision></link>
  <link name="finger"><collision><origin xyz="0 0 0.02"/><geometry><sphere radius="0.012"/></geometry></collision></link>
  <link name="tool"/>

  <joint name="waist" type="continuous">
    <parent link="base"/><child link="turret"/><origin xyz="0 0 0.08"/><axis xyz="0 0 1"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="turret"/><child link="upper_arm"/><origin xyz="0 0 0.08"/><axis xyz="0 1 0"/>
    <limit lower="-1.5" upper="1.5" effort="50" velocity="2"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/><child link="forearm"/><origin xyz="0 0 0.42" rpy="0 0.3 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.2" upper="2.5" effort="50" velocity="2"/>
  </joint>
  <joint name="twist" type="revolute">
    <parent link="forearm"/><child link="cuff"/><origin xyz="0 0 0.38"/><axis xyz="0 0 1"/>
    <limit lower="-3" upper="3" effort="10" velocity="3"/>
  </joint>
  <joint name="wrist" type="revolute">
    <parent link="cuff"/><child link="hand"/><axis xyz="0 1 0"/>
    <limit lower="-2.2" upper="2.2" effort="10" velocity="3"/>
  </joint>
  <joint name="roll" type="revolute">
    <parent link="hand"/><child link="palm"/><origin xyz="0 0 0.08"/><axis xyz="0 0 1"/>
    <limit lower="-3" upper="3" effort="10" velocity="3"/>
  </joint>
  <joint name="grip" type="prismatic">
    <parent link="palm"/><child link="finger"/><origin xyz="0 0.01 0.015"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="0.03" effort="10" velocity="0.1"/>
  </joint>
  <joint name="tip" type="fixed"><parent link="palm"/><child link="tool"/><origin xyz="0 0 0.06"/></joint>
</robot>
