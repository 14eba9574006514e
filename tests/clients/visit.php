<?php
[, $port, $name, $id] = $argv;
$db = new Redis();
$db->connect("127.0.0.1", (int) $port);
$db->multi()->rPush("visits", $name)->hSet("ids", $name, $id)->zAdd("ranks", (float) $id, $name)->exec();
$db->rawCommand("R.SETBIT", "seen", $id, 1);
echo $db->rawCommand("R.BITCOUNT", "seen"), "\n";
