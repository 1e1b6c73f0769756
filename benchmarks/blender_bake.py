"""What one would write in Blender instead: import a room, unwrap it once, and bake each look.

BLENDER_PYTHON benchmarks/blender_bake.py JOB.json

Each picture is projected from a box's six sides, with no cut-out, parts or other maps. The bake
takes one sample of emission, which is the cheapest that Cycles offers. `looks.py` writes the job.
"""

import json
import sys
import time
from pathlib import Path

import bpy

SIZE = 4096


def import_room(path):
    """One object, since Blender bakes each object in a pass of its own. A material an instance."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=path, merge_vertices=True)
    meshes = [each for each in bpy.data.objects if each.type == "MESH"]
    for each in meshes:
        each.data.materials.clear()
        each.data.materials.append(bpy.data.materials.new(each.name))
        each.select_set(True)
    bpy.context.view_layer.objects.active = meshes[0]
    bpy.ops.object.join()
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(island_margin=2 / SIZE)
    bpy.ops.object.mode_set(mode="OBJECT")
    return bpy.context.object


def fresh_shader(material):
    """A plain shader in place of whatever the material had."""
    tree = material.node_tree
    tree.nodes.clear()
    shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
    tree.links.new(shader.outputs[0], tree.nodes.new("ShaderNodeOutputMaterial").inputs[0])
    return tree, shader


def bake(room, pictures, out):
    atlas = bpy.data.images.new("atlas", SIZE, SIZE)
    for material in room.data.materials:
        tree, shader = fresh_shader(material)
        shader.inputs["Emission Strength"].default_value = 1
        if material.name in pictures:
            source = tree.nodes.new("ShaderNodeTexImage")
            source.image = bpy.data.images.load(pictures[material.name], check_existing=True)
            source.projection = "BOX"
            position = tree.nodes.new("ShaderNodeTexCoord").outputs["Object"]
            tree.links.new(position, source.inputs["Vector"])
            tree.links.new(source.outputs["Color"], shader.inputs["Emission Color"])
        tree.nodes.active = tree.nodes.new("ShaderNodeTexImage")
        tree.nodes.active.image = atlas
    bpy.context.scene.render.engine = "CYCLES"
    bpy.context.scene.cycles.samples = 1
    bpy.context.scene.cycles.use_denoising = False
    bpy.ops.object.bake(type="EMIT", margin=4, margin_type="EXTEND")
    for material in room.data.materials:
        tree, shader = fresh_shader(material)
        baked = tree.nodes.new("ShaderNodeTexImage")
        baked.image = atlas
        tree.links.new(baked.outputs["Color"], shader.inputs["Base Color"])
    bpy.ops.export_scene.gltf(filepath=out)
    bpy.data.images.remove(atlas)


def main():
    for scene, looks in json.loads(Path(sys.argv[1]).read_text()).items():
        room = import_room(scene)
        for out, pictures in looks.items():
            bake(room, pictures, out)
            print(f"{time.process_time():.0f} CPU-seconds up to {Path(out).stem}", flush=True)


if __name__ == "__main__":
    main()
